import type { Store } from '../protocol/store.js';
import { type PostgresOptions, settingsOf } from './options.js';
import { WireStore } from './store.js';
import { Wire } from './wire.js';

export type { PostgresOptions };

export interface PostgresStore extends Store, AsyncDisposable {
  /** Waits for the calls that have been made, and ends the connections. Close the runtime first. */
  close(): Promise<void>;
}

/** Connects, and creates or upgrades the schema. Give the result to `Workspace.stateless`. */
export async function postgresStore(options: PostgresOptions): Promise<PostgresStore> {
  return new WireStore(await Wire.open(settingsOf(options)));
}
