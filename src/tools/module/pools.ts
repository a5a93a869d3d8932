import { availableParallelism } from 'node:os';
import pLimit, { type LimitFunction } from 'p-limit';
import { Piscina } from 'piscina';
import type { Service } from '../../protocol/builtin.js';
import { workerFile } from '../../protocol/worker-file.js';
import type { ModuleCall, ModuleReply } from './call.js';

const THREADS_PER_MODULE = Math.max(4, availableParallelism());
const MAX_CALLS = 4 * THREADS_PER_MODULE;
const HEAP_MB = 1024;
const IDLE_MS = 30_000;

interface Pool {
  threads: Piscina;
  /** Calls wait here, since Piscina starts no thread for its own queue when it loses one. */
  admit: LimitFunction;
}

function startPool(): Pool {
  const threads = new Piscina({
    minThreads: 0,
    maxThreads: THREADS_PER_MODULE,
    idleTimeout: IDLE_MS,
    // Otherwise an idle thread blocks, and a module's timers and sockets stop between calls.
    atomics: 'disabled',
    recordTiming: false,
    workerData: { rookeryThread: 'module' },
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
  });
  threads.on('error', (thrown) => {
    process.emitWarning(`A module tool's thread died outside any call: ${thrown}`, 'RookeryWarning');
    // With no thread left, this fails only the calls that wait for one that could not start.
    if (threads.threads.length === 0) void threads.destroy();
  });
  return { threads, admit: pLimit(THREADS_PER_MODULE) };
}

/** A pool for each module, so that one which spins or breaks its threads leaves the others theirs. */
export class ModulePools implements Service {
  readonly #filename = workerFile('module');
  readonly #pools = new Map<string, Pool>();
  readonly #admit = pLimit(MAX_CALLS);

  /** A call has its thread to itself. Aborting `signal` kills that thread. */
  run(call: ModuleCall, signal: AbortSignal): Promise<ModuleReply> {
    const pool = this.#pools.get(call.module) ?? startPool();
    this.#pools.set(call.module, pool);
    return pool.admit(() =>
      this.#admit(() => {
        signal.throwIfAborted();
        return pool.threads.run(call, { filename: this.#filename, signal });
      }),
    );
  }

  async close(): Promise<void> {
    await Promise.all([...this.#pools.values()].map(({ threads }) => threads.destroy()));
  }
}
