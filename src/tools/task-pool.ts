import pLimit, { type LimitFunction } from 'p-limit';
import { Piscina } from 'piscina';
import type { Service } from '../protocol/builtin.js';
import { workerFile } from '../protocol/worker-file.js';

/** A task that runs for this long is ended with its thread. */
const TASK_MS = 10_000;
const IDLE_MS = 30_000;
const CLOSE_MS = 1000;
const HEAP_MB = 512;

/** Threads for short, blocking tasks, which are the named exports of a worker file. They start on demand, and end when idle. */
export class TaskPool<Tasks extends Record<keyof Tasks, (task: never) => unknown>> implements Service {
  readonly #pool: Piscina;
  /** Tasks wait here and not in the pool, so that the deadline counts only their work. */
  readonly #limit: LimitFunction;
  readonly #tooSlow: string;

  /** `advice` tells the model what to do about a task that was too slow. */
  constructor(worker: string, threads: number, advice: string) {
    this.#limit = pLimit(threads);
    this.#tooSlow = `The work was stopped after ${TASK_MS / 1000} seconds. ${advice}`;
    this.#pool = new Piscina({
      filename: workerFile(worker),
      minThreads: 0,
      maxThreads: threads,
      idleTimeout: IDLE_MS,
      closeTimeout: CLOSE_MS,
      recordTiming: false,
      workerData: { rookeryThread: worker },
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
    });
    // A thread that fails between tasks loses nothing, and the next task starts another.
    this.#pool.on('error', () => {});
  }

  /** `signal` drops a task that has not begun. One that has begun runs on, so that no write is cut in half. */
  run<Name extends keyof Tasks & string>(
    name: Name,
    task: Parameters<Tasks[Name]>[0],
    signal: AbortSignal,
  ): Promise<ReturnType<Tasks[Name]>> {
    return this.#limit(async () => {
      signal.throwIfAborted();
      const deadline = new AbortController();
      const timer = setTimeout(() => deadline.abort(), TASK_MS);
      try {
        return await this.#pool.run(task, { name, signal: deadline.signal });
      } catch (thrown) {
        throw deadline.signal.aborted ? new Error(this.#tooSlow) : thrown;
      } finally {
        clearTimeout(timer);
      }
    });
  }

  close(): Promise<void> {
    return this.#pool.close();
  }
}
