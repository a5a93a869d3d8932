import type { ChildProcess } from 'node:child_process';
import type { Writable } from 'node:stream';
import { ChildProcesses } from '../child-processes.js';
import type { Launch, Order } from './jails/jail.js';
import { Output } from './output.js';

export interface Ending {
  timedOut: boolean;
  /** What the jail said for itself. The command's own errors are part of its output. */
  complaint: string;
}

/** Runs a command until it ends or its time is up. Its output and status are left with its warden. */
export async function run(
  { argv: [file, ...args], env, briefing, dispose }: Launch,
  { warden, view, holder, signal }: Order,
  timeoutMs: number,
): Promise<Ending> {
  const complaint = new Output();
  const stopper = new AbortController();
  const cancel = (): void => stopper.abort(signal.reason);
  let timer: NodeJS.Timeout | undefined;
  let started: ChildProcess | undefined;

  const attach = (child: ChildProcess): void => {
    started = child;
    timer = setTimeout(() => stopper.abort(), timeoutMs);
    child.stderr?.on('data', (chunk: Buffer) => complaint.add(chunk));
    child.stdout?.on('data', (chunk: Buffer) => {
      warden.read(chunk);
      if (warden.status !== undefined) stopper.abort();
    });
    // A jail that fails before it has read its briefing says why.
    (child.stdio[3] as Writable | undefined)?.on('error', () => {}).end(briefing);
  };

  signal.addEventListener('abort', cancel);
  try {
    signal.throwIfAborted();
    const stdio = Array<'pipe'>(briefing ? 4 : 3).fill('pipe');
    const options = { cwd: view.cwd, env, stdio, signal: stopper.signal, hasLifeline: true };
    await holder.services.get(ChildProcesses).run(file, args, options, attach);
  } catch (thrown) {
    if (signal.aborted || !stopper.signal.aborted) throw thrown;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', cancel);
    await dispose?.(Boolean(started?.signalCode));
  }
  warden.end();
  return { timedOut: stopper.signal.aborted && warden.status === undefined, complaint: complaint.toString().trim() };
}
