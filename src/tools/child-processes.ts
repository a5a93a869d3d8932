import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import pLimit from 'p-limit';
import type { Service } from '../protocol/builtin.js';

/** Commands and searches that run at once, across the fleet. The rest wait their turn. */
const MAX_PROCESSES = 64;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** Kills all that a detached child started and that is still in its process group. */
export function killTree({ pid }: ChildProcess): void {
  try {
    if (pid) process.kill(-pid, 'SIGKILL');
  } catch {
    // The group has already gone.
  }
}

/** Runs the short-lived programs of a runtime's tools, so that none outlives its call or the host. */
export class ChildProcesses implements Service {
  readonly #limit = pLimit(MAX_PROCESSES);
  readonly #running = new Set<ChildProcess>();
  readonly #killAll = (): void => this.#running.forEach(killTree);

  constructor() {
    process.on('exit', this.#killAll);
  }

  /**
   * Runs a program to its end. `attach` must read all of its piped output. Its whole tree is killed when it exits, and
   * when `signal` aborts, in which case this rejects with the signal's reason.
   */
  run(
    file: string,
    args: string[],
    options: SpawnOptions & { signal: AbortSignal },
    attach: (child: ChildProcess) => void,
  ): Promise<Exit> {
    const { signal, ...rest } = options;
    return this.#limit(async () => {
      signal.throwIfAborted();
      const child = spawn(file, args, { ...rest, detached: true });
      const stop = (): void => killTree(child);
      this.#running.add(child);
      signal.addEventListener('abort', stop);
      child.once('exit', stop);
      try {
        attach(child);
        const [code, killedBy] = await once(child, 'close', { signal });
        return { code, signal: killedBy };
      } catch (thrown) {
        stop();
        for (const stream of child.stdio) stream?.destroy();
        throw signal.aborted ? signal.reason : thrown;
      } finally {
        signal.removeEventListener('abort', stop);
        this.#running.delete(child);
      }
    });
  }

  async close(): Promise<void> {
    process.off('exit', this.#killAll);
    this.#killAll();
  }
}
