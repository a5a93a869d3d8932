import { RookeryError } from '../protocol/errors.js';
import { is, rule } from '../protocol/options.js';
import type { Page } from '../protocol/store.js';

/** One memory, as an engine keeps it. */
export interface StoredMemory {
  /** `agent:ID` or `shared:NAME`. */
  namespace: string;
  /** Hexadecimal. It follows from the namespace, the author and the text, so a repeat has the same one. */
  id: string;
  text: string;
  /** The agent whose purge erases it. Only what the host writes to a shared namespace has none. */
  author?: string | undefined;
  /** Milliseconds since the epoch. */
  createdAt: number;
}

/**
 * Where memories are kept. It is given checked input, and decides nothing about who may do what. A write that has
 * resolved is durable, and is seen by every later read. `memoryEngineContract` in `rookery/testing` checks one.
 */
export interface MemoryEngine {
  /** If the namespace has this id already, changes nothing. Resolves to the memory that is now kept. */
  remember(memory: StoredMemory): Promise<StoredMemory>;
  /** The best matches, best first. `query` is plain text. No other namespace may affect the result. */
  recall(namespaces: readonly string[], query: string, limit: number): Promise<StoredMemory[]>;
  /** In order of id. */
  list(namespace: string, page: Page): Promise<StoredMemory[]>;
  /** Resolves to whether there was such a memory. */
  forget(namespace: string, id: string): Promise<boolean>;
  /** Erases every memory of this author, in every namespace. */
  purge(author: string): Promise<void>;
}

const METHODS = ['remember', 'recall', 'list', 'forget', 'purge'] as const satisfies (keyof MemoryEngine)[];

export const isEngine = rule(`an object with the methods ${METHODS.join(', ')}`, (engine) =>
  METHODS.every((method) => is.function.test(Object(engine)[method])),
);

export function ownNamespace(agentId: string): string {
  return `agent:${agentId}`;
}

export function memoryStopped(): RookeryError {
  return new RookeryError(
    'RUNTIME_CLOSED',
    `The memory module is not running. Give it to an open runtime's 'modules'.`,
  );
}
