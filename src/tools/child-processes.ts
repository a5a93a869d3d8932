import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import pLimit from 'p-limit';
import type { Service } from '../protocol/builtin.js';

/** Commands and searches that run at once, across the fleet. The rest wait their turn. */
const MAX_PROCESSES = 64;
const LINGER_MS = 3000;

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

export interface RunOptions extends SpawnOptions {
  signal: AbortSignal;
  /**
   * The program ends its own tree when its piped input closes, as that does however the host dies. So it is stopped
   * that way, and killed only if it lingers.
   */
  hasLifeline?: boolean;
}

/** Runs the short-lived programs of a runtime's tools, so that none outlives its call or the host. */
export class ChildProcesses implements Service {
  readonly #limit = pLimit(MAX_PROCESSES);
  /** How to stop each program that is running. */
  readonly #running = new Set<() => void>();
  readonly #stopAll = (): void => {
    for (const stop of this.#running) stop();
  };

  constructor() {
    process.on('exit', this.#stopAll);
  }

  /**
   * Runs a program to its end. `attach` must read all of its piped output. Its whole tree is killed when it exits, and
   * when `signal` aborts, in which case this rejects with the signal's reason.
   */
  run(file: string, args: string[], options: RunOptions, attach: (child: ChildProcess) => void): Promise<Exit> {
    const { signal, hasLifeline, ...rest } = options;
    return this.#limit(async () => {
      signal.throwIfAborted();
      const child = spawn(file, args, { ...rest, detached: true });
      let patience: NodeJS.Timeout | undefined;
      const kill = (): void => {
        killTree(child);
        for (const stream of child.stdio) stream?.destroy();
      };
      const cutLifeline = (): void => {
        child.stdin?.destroy();
        patience ??= setTimeout(kill, LINGER_MS);
      };
      const stop = hasLifeline ? cutLifeline : kill;
      this.#running.add(stop);
      signal.addEventListener('abort', stop);
      child.once('exit', () => killTree(child));
      try {
        attach(child);
        const [code, killedBy] = await once(child, 'close');
        signal.throwIfAborted();
        return { code, signal: killedBy };
      } catch (thrown) {
        kill();
        throw signal.aborted ? signal.reason : thrown;
      } finally {
        clearTimeout(patience);
        signal.removeEventListener('abort', stop);
        this.#running.delete(stop);
      }
    });
  }

  async close(): Promise<void> {
    process.off('exit', this.#stopAll);
    this.#stopAll();
  }
}
