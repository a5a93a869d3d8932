import { RookeryError, type Store } from '../index.js';
import { eachRecord } from '../protocol/paging.js';
import { ChangeLog } from '../store/change-log.js';
import type { AgentSpec } from './agent-spec.js';

const COLLECTION = 'fleet/agents';
const FORMAT = 1;

function decode(id: string, text: string): AgentSpec {
  const { format, ...spec } = JSON.parse(text);
  if (format === FORMAT) return spec;
  throw new RookeryError(
    'STORE_FAILED',
    `Agent '${id}' is stored in format ${format}, and this Rookery reads ${FORMAT}. Upgrade Rookery.`,
  );
}

/** What callers chose for their agents. What a template gave is never stored, so it is always the operator's latest. */
export class StoredSpecs {
  /** Only for a store that replicas may share. */
  readonly changes: ChangeLog | undefined;
  readonly #store: Store;

  constructor(store: Store, isShared: boolean) {
    this.#store = store;
    this.changes = isShared ? new ChangeLog(store, 'fleet') : undefined;
  }

  async *all(): AsyncGenerator<[id: string, spec: AgentSpec]> {
    for await (const { key, value } of eachRecord(this.#store, '', COLLECTION)) yield [key, decode(key, value)];
  }

  async read(id: string): Promise<AgentSpec | undefined> {
    const text = await this.#store.getRecord('', COLLECTION, id);
    return text === undefined ? undefined : decode(id, text);
  }

  async write(id: string, spec: AgentSpec): Promise<void> {
    await this.#store.putRecord('', COLLECTION, id, JSON.stringify({ format: FORMAT, ...spec }));
    await this.changes?.announce(id);
  }

  async delete(id: string): Promise<boolean> {
    const wasStored = await this.#store.deleteRecord('', COLLECTION, id);
    if (wasStored) await this.changes?.announce(id);
    return wasStored;
  }
}
