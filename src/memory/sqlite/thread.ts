import { workerData } from 'piscina';
import { messageOf } from '../../protocol/errors.js';
import { MemoryDatabase } from './database.js';

export type Method = keyof MemoryDatabase;
export type Call = [method: Method, ...args: unknown[]];
/** A failure is sent as data, so that a rejection means that the thread has died. */
export type Answer = { value: unknown } | { problem: string };

let database: MemoryDatabase | undefined;

export async function serveCall([method, ...args]: Call): Promise<Answer> {
  try {
    database ??= new MemoryDatabase(workerData.file);
    return { value: await Reflect.apply(database[method], database, args) };
  } catch (thrown) {
    return { problem: messageOf(thrown) };
  }
}
