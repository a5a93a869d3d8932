import { existsSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { Piscina } from 'piscina';
import { asRookeryError, RookeryError } from '../../protocol/errors.js';
import type { Page } from '../../protocol/store.js';
import { workerFile } from '../../protocol/worker-file.js';
import { settlesInTime } from '../../store/calls.js';
import { type MemoryEngine, memoryStopped, type StoredMemory } from '../engine.js';
import type { MemoryDatabase } from './database.js';
import { MEMORY_FILE } from './format.js';
import type { Answer, Call, Method } from './thread.js';

/** The most calls that the thread has at once, and so the most writes in one commit. */
const GROUP_SIZE = 1024;
/** Indexing takes time in step with the text. Long ones go to the thread a few at a time, so that others get a turn. */
const LONG_TEXT = 1000;
const LONG_GROUP_SIZE = 8;

/** SQLite on a thread of its own, which starts with the first call that needs the file. */
export class SqliteEngine implements MemoryEngine {
  readonly #file: string;
  readonly #longWrites = pLimit(LONG_GROUP_SIZE);
  #pool: Piscina<Call, Answer> | undefined;
  #isClosed = false;

  constructor(dir: string) {
    this.#file = join(dir, MEMORY_FILE);
  }

  remember(memory: StoredMemory): Promise<StoredMemory> {
    const write = () => this.#call('remember', memory);
    return memory.text.length > LONG_TEXT ? this.#longWrites(write) : write();
  }

  async recall(namespaces: readonly string[], query: string, limit: number): Promise<StoredMemory[]> {
    return this.#isUnused() ? [] : this.#call('recall', namespaces, query, limit);
  }

  async list(namespace: string, page: Page): Promise<StoredMemory[]> {
    return this.#isUnused() ? [] : this.#call('list', namespace, page);
  }

  async forget(namespace: string, id: string): Promise<boolean> {
    return !this.#isUnused() && this.#call('forget', namespace, id);
  }

  async purge(author: string): Promise<void> {
    // Writes that came before it reach the thread first.
    await this.#longWrites(() => {});
    for (let hasMore = !this.#isUnused(); hasMore;) hasMore = await this.#call('purgeSome', author);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    if (!this.#pool) return;
    await settlesInTime(this.#pool.run(['close']));
    await this.#pool.destroy();
  }

  #isUnused(): boolean {
    return !this.#pool && !existsSync(this.#file);
  }

  async #call<Name extends Method>(
    method: Name,
    ...args: Parameters<MemoryDatabase[Name]>
  ): Promise<Awaited<ReturnType<MemoryDatabase[Name]>>> {
    const send = async (): Promise<Answer> => {
      if (this.#isClosed) throw memoryStopped();
      this.#pool ??= this.#start();
      return this.#pool.run([method, ...args]);
    };
    // The pool replaces a thread that has died, and every call is safe to repeat.
    const answer = await send()
      .catch(send)
      .catch((thrown) => {
        throw asRookeryError(thrown, 'STORE_FAILED', 'The memory thread died twice in one call');
      });
    if ('value' in answer) return answer.value as never;
    throw new RookeryError('STORE_FAILED', `Cannot use ${this.#file}: ${answer.problem}`);
  }

  #start(): Piscina<Call, Answer> {
    const pool = new Piscina<Call, Answer>({
      filename: workerFile('memory'),
      minThreads: 0,
      maxThreads: 1,
      idleTimeout: Infinity,
      concurrentTasksPerWorker: GROUP_SIZE,
      atomics: 'disabled',
      recordTiming: false,
      workerData: { rookeryThread: 'memory', file: this.#file },
    });
    // A thread that fails between calls loses nothing.
    pool.on('error', () => {});
    return pool;
  }
}
