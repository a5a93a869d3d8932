import { createReadStream } from 'node:fs';
import { extname } from 'node:path';
import { Readable } from 'node:stream';
import { asRookeryError } from '../../protocol/errors.js';
import { readJsonArray, readJsonLines, toRow } from './json.js';
import { badInput, HEAD_SIZE, type Reading, type RowGroups } from './source.js';
import { peek, readText } from './text.js';

/** A file's path, a stream of a text file's bytes, or the rows themselves. */
export type BatchInput = string | Readable | Iterable<object> | AsyncIterable<object>;

const UNREAD_SPREADSHEETS = ['.xls', '.xlsb', '.ods', '.numbers'];

/** The extension says whether it is JSON. Failing that, the first character does. */
async function* readBytes(bytes: Readable, extension: string, reading: Reading): RowGroups {
  const [head, text] = await peek(readText(bytes, reading), HEAD_SIZE);
  try {
    const opening = /^\.[ct]sv$/.test(extension) ? undefined : head.trimStart()[0];
    if (opening === '[') yield* readJsonArray(text);
    else if (opening === '{' || extension.includes('json')) yield* readJsonLines(text);
    else yield* (await import('./csv.js')).readCsv(head, text, reading);
  } finally {
    bytes.destroy();
  }
}

async function* readFile(path: string, reading: Reading): RowGroups {
  const extension = extname(path).toLowerCase();
  if (UNREAD_SPREADSHEETS.includes(extension)) throw badInput(`Save ${path} as .xlsx or .csv first.`);
  if (extension === '.xlsx' || extension === '.xlsm') yield* (await import('./xlsx.js')).readXlsx(path, reading);
  else yield* readBytes(createReadStream(path), extension, reading);
}

async function* readObjects(objects: Iterable<object> | AsyncIterable<object>): RowGroups {
  let place = 0;
  for await (const object of objects) yield [toRow(object, ++place)];
}

export async function* readRows(input: BatchInput, reading: Reading): RowGroups {
  try {
    if (typeof input === 'string') yield* readFile(input, reading);
    else if (input instanceof Readable && !input.readableObjectMode) yield* readBytes(input, '', reading);
    else yield* readObjects(input);
  } catch (thrown) {
    throw asRookeryError(thrown, 'INVALID_INPUT', `${typeof input === 'string' ? input : 'The input'} cannot be read`);
  }
}
