import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import type { JSONRPCMessage } from '@modelcontextprotocol/client';
import { endsWithin } from '../../protocol/waits.js';
import { killTree } from '../../tools/child-processes.js';
import { faultReply, Refused, TooLarge } from '../faults.js';
import { messagesIn } from '../messages.js';
import type { StdioAddress } from '../server.js';
import type { ServerTransport } from '../session.js';
import { lineReader } from './lines.js';
import type { Reaper } from './reaper.js';

const INHERITED = ['PATH', 'HOME', 'USER', 'LOGNAME', 'SHELL', 'TERM', 'LANG', 'LC_ALL', 'TZ', 'TMPDIR'];
/** Far more than is ever shown, so that a secret which the cut divides is not shown either. */
const LOG_KEPT = 16_384;
/** For each step of stopping a server. */
const GRACE_MS = 1000;

function askToStop(group: number): void {
  try {
    process.kill(-group, 'SIGTERM');
  } catch {
    // The group has already gone.
  }
}

/**
 * A server's process. Unlike the SDK's transport, it ends the whole process group, survives a huge reply, and does not
 * keep the host alive.
 */
export class StdioTransport implements ServerTransport {
  readonly listLifeMs = Infinity;
  crash: string | undefined;
  log = '';
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #address: StdioAddress;
  readonly #reaper: Reaper;
  #stop: (() => Promise<void>) | undefined;
  #child: ChildProcessWithoutNullStreams | undefined;
  #closing: Promise<void> | undefined;

  constructor(address: StdioAddress, reaper: Reaper) {
    this.#address = address;
    this.#reaper = reaper;
  }

  async start(): Promise<void> {
    const { command, args, env, cwd } = this.#address;
    const inherited = Object.fromEntries(INHERITED.map((name) => [name, process.env[name]]));
    const child = spawn(command, args, { cwd, env: { ...inherited, ...env }, detached: true });
    if (child.pid === undefined) {
      const [{ code }] = await once(child, 'error');
      throw new Refused(
        code === 'ENOENT' ? 'the command or its folder was not found' : `it could not be run (${code})`,
      );
    }
    this.#attach(child, child.pid);
  }

  get isClosing(): boolean {
    return this.#closing !== undefined;
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(`${JSON.stringify(message)}\n`);
  }

  close(): Promise<void> {
    this.#closing ??= Promise.resolve(this.#stop?.()).then(() => this.onclose?.());
    return this.#closing;
  }

  #attach(child: ChildProcessWithoutNullStreams, group: number): void {
    const { stdin, stdout, stderr } = child;
    const pipes = [stdin, stdout, stderr] as Socket[];
    const exited = new Promise((resolve) => child.once('exit', resolve));
    const drained = new Promise((resolve) => child.once('close', resolve));
    const lose = (): void => void this.close();
    this.#child = child;
    this.#reaper.watch(group);
    this.#stop = async () => {
      stdin.end();
      if (!(await endsWithin(exited, GRACE_MS))) {
        askToStop(group);
        await endsWithin(exited, GRACE_MS);
      }
      killTree(child);
      this.#reaper.forget(group);
      // A process that has left the group may hold the pipes open.
      await endsWithin(drained, GRACE_MS);
      for (const pipe of pipes) pipe.destroy();
      const { exitCode, signalCode } = child;
      this.crash = exitCode === null ? `it was ended by ${signalCode}` : `it exited with status ${exitCode}`;
    };

    child.on('exit', lose).unref();
    for (const pipe of pipes) pipe.on('error', lose).unref();
    stdout.on('end', lose).on(
      'data',
      lineReader({
        line: (text) => this.#receive(text),
        overflow: (id) => this.onmessage?.(faultReply(id, new TooLarge())),
      }),
    );
    // A server whose log nobody reads stops when the pipe is full.
    stderr.setEncoding('utf8').on('data', (text: string) => {
      this.log = (this.log + text).slice(-LOG_KEPT);
    });
  }

  /** Servers print banners and logs here too. */
  #receive(text: string): void {
    for (const message of messagesIn(text)) this.onmessage?.(message);
  }
}
