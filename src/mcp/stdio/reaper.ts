import { type ChildProcessByStdio, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { endsWithin } from '../../protocol/waits.js';

/** Each line lists the process groups that are running. The input ends when the host does, however that comes about. */
const SCRIPT = `
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
for group in $groups; do kill -s TERM -- "-$group"; done
sleep 1
for group in $groups; do kill -s KILL -- "-$group"; done`;

/** Ends the servers of a host that dies. It is a process of its own, since a signal runs none of the host's handlers. */
export class Reaper {
  readonly #groups = new Set<number>();
  #shell: ChildProcessByStdio<Writable, null, null> | undefined;
  #gone: Promise<void> = Promise.resolve();

  watch(group: number): void {
    this.#groups.add(group);
    this.#shell ??= this.#start();
    this.#report();
  }

  forget(group: number): void {
    this.#groups.delete(group);
    this.#report();
    if (this.#groups.size > 0) return;
    this.#shell?.stdin?.end();
    this.#shell = undefined;
  }

  /** For when every group has been forgotten. */
  async close(): Promise<void> {
    await endsWithin(this.#gone, 1000);
  }

  #report(): void {
    this.#shell?.stdin?.write(`${[...this.#groups].join(' ')}\n`);
  }

  #start(): ChildProcessByStdio<Writable, null, null> {
    const shell = spawn('/bin/sh', ['-c', SCRIPT, 'rookery-reaper'], {
      stdio: ['pipe', 'ignore', 'ignore'],
      detached: true,
      cwd: '/',
      env: { PATH: process.env.PATH },
    });
    this.#gone = new Promise((resolve) => {
      // Without it, servers still see their input end. The next one to start tries again.
      const lose = (): void => {
        if (this.#shell === shell) this.#shell = undefined;
        resolve();
      };
      shell.on('error', lose).on('exit', lose).unref();
      (shell.stdin as Socket | undefined)?.on('error', lose).unref();
    });
    return shell;
  }
}
