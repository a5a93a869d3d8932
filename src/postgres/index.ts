import type { Store } from '../protocol/store.js';
import type { Module } from '../supervisor/modules/module.js';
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

/** The same store as a module, for `Runtime.start` or `rookery.yaml`. The runtime opens it, and closes it last. */
export default function postgres(options: PostgresOptions): Module {
  const settings = settingsOf(options);
  let store: PostgresStore | undefined;
  return {
    name: 'postgres',
    async store() {
      store = await postgresStore(settings);
      return store;
    },
    stop: () => store?.close(),
  };
}
