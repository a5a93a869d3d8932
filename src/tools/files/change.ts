import pLimit, { type LimitFunction } from 'p-limit';
import type { BuiltinCall } from '../../protocol/builtin.js';
import { FileThreads } from './file-threads.js';
import type { EditInput, WriteInput } from './inputs.js';

/** For each file that is being changed, by its real path. It is the process's, since two runtimes may share a folder. */
const queues = new Map<string, { inTurn: LimitFunction; size: number }>();

/** Changes a file once all earlier changes to it have ended, whichever agent makes them and by whatever name. */
export async function changeFile(
  name: 'writeFile' | 'editFile',
  input: WriteInput | EditInput,
  { holder, scope, signal }: BuiltinCall,
): Promise<string> {
  const threads = holder.services.get(FileThreads);
  const path = await threads.run('locateForWrite', { scope, input: { path: input.path } }, signal);
  const queue = queues.get(path) ?? { inTurn: pLimit(1), size: 0 };
  queues.set(path, queue);
  queue.size++;
  try {
    return await queue.inTurn(() => threads.run(name, { scope, input: { ...input, path } } as never, signal));
  } finally {
    if (--queue.size === 0) queues.delete(path);
  }
}
