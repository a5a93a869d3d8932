import { Piscina } from 'piscina';
import type { Service } from '../../../protocol/builtin.js';
import { workerFile } from '../../../protocol/worker-file.js';
import type { Search, Secret } from './search.js';

/** The thread, and all that it remembers of folders, is let go after this long with no command. */
const IDLE_MS = 600_000;

/** The runtime's thread for finding credential stores. */
export class SecretFinder implements Service {
  #pool: Piscina<Search, Secret[]> | undefined;
  #searches = 0;
  readonly #idle = setTimeout(() => this.#searches === 0 && this.#release(), IDLE_MS).unref();

  async find(search: Search): Promise<Secret[]> {
    this.#pool ??= new Piscina<Search, Secret[]>({
      filename: workerFile('secrets'),
      minThreads: 1,
      maxThreads: 1,
      concurrentTasksPerWorker: 1024,
      atomics: 'disabled',
      recordTiming: false,
    }).on('error', () => {
      // A search that a crash cuts short is rejected, and the thread is replaced.
    });
    this.#searches++;
    try {
      return await this.#pool.run(search);
    } finally {
      this.#searches--;
      this.#idle.refresh();
    }
  }

  async #release(): Promise<void> {
    const pool = this.#pool;
    this.#pool = undefined;
    await pool?.destroy();
  }

  close(): Promise<void> {
    clearTimeout(this.#idle);
    return this.#release();
  }
}
