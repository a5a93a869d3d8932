import type { Readable } from 'node:stream';
import type { BuiltinCall } from '../../protocol/builtin.js';
import { type CappedBytes, readCapped } from '../capped-bytes.js';
import { ChildProcesses } from '../child-processes.js';

const MAX_OUTPUT_BYTES = 8 * 2 ** 20;
const MAX_COMPLAINT_BYTES = 4096;

export interface RipgrepCommand {
  cwd: string;
  args: string[];
}

/** Runs ripgrep. If it prints too much, its pipe is closed, which ends it. */
export async function ripgrep({ cwd, args }: RipgrepCommand, { holder, signal }: BuiltinCall): Promise<CappedBytes> {
  // The import throws on a platform that has no binary, where the other file tools still work.
  const { rgPath } = await import('@vscode/ripgrep');
  let reading!: Promise<[CappedBytes, CappedBytes]>;
  const exit = await holder.services
    .get(ChildProcesses)
    .run(rgPath, args, { cwd, env: {}, stdio: ['ignore', 'pipe', 'pipe'], signal }, ({ stdout, stderr }) => {
      reading = Promise.all([
        readCapped(stdout as Readable, MAX_OUTPUT_BYTES),
        readCapped(stderr as Readable, MAX_COMPLAINT_BYTES),
      ]);
      // If the run itself fails, nobody awaits this.
      reading.catch(() => {});
    });
  const [output, complaint] = await reading;
  if (output.isCut) return output;
  if (exit.signal) throw new Error(`The search was ended by ${exit.signal}.`);
  // A file that cannot be read also gives code 2, but with no message.
  if (exit.code === 2 && complaint.bytes.length > 0) {
    throw new Error(`${new TextDecoder().decode(complaint.bytes).trim()}\nTo search for plain text, set literal.`);
  }
  return output;
}
