import { isAscii } from 'node:buffer';
import { badInput, type Reading } from './source.js';

/** Below this, chardet is guessing from too few bytes to tell one code page from another. */
const CONFIDENT = 60;

async function encodingOf(bytes: Uint8Array, { onNotice }: Reading): Promise<string> {
  const { analyse } = await import('chardet');
  const matches = analyse(bytes);
  // A code page scores by language, so on plain English it outranks valid UTF-8 that has few accents.
  const match =
    matches.find(({ name }) => name === 'UTF-8') ?? matches.find(({ confidence }) => confidence >= CONFIDENT);
  const name = match?.name ?? 'windows-1252';
  if (!name.startsWith('UTF')) onNotice(`The input is not UTF-8, and is read as ${name}. --encoding names another.`);
  return name;
}

/** Every encoding agrees on ASCII, so the first chunk that has anything else is the one that chardet is shown. */
async function* decode(chunks: AsyncIterable<Buffer>, reading: Reading): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  try {
    for await (const chunk of chunks) {
      if (!decoder && (reading.encoding || !isAscii(chunk))) {
        decoder = new TextDecoder(reading.encoding ?? (await encodingOf(chunk, reading)), { fatal: true });
      }
      yield decoder ? decoder.decode(chunk, { stream: true }) : chunk.toString('latin1');
    }
    if (decoder) yield decoder.decode();
  } catch (thrown) {
    if (!String((thrown as NodeJS.ErrnoException).code).startsWith('ERR_ENCODING')) throw thrown;
    throw badInput(`${(thrown as Error).message}. Save the input as UTF-8, or name its encoding with --encoding.`);
  }
}

/** The text of a file, in chunks, with every line ending as `\n`. */
export async function* readText(chunks: AsyncIterable<Buffer>, reading: Reading): AsyncGenerator<string> {
  let endedInReturn = false;
  for await (const text of decode(chunks, reading)) {
    if (text === '') continue;
    yield (endedInReturn && text.startsWith('\n') ? text.slice(1) : text).replace(/\r\n?/g, '\n');
    endedInReturn = text.endsWith('\r');
  }
}

/** The start of a text, at least `size` long if there is that much, and the whole of it to read afterwards. */
export async function peek(text: AsyncGenerator<string>, size: number): Promise<[string, AsyncGenerator<string>]> {
  let head = '';
  while (head.length < size) {
    const { done, value } = await text.next();
    if (done) break;
    head += value;
  }
  async function* whole(): AsyncGenerator<string> {
    try {
      yield head;
      yield* text;
    } finally {
      await text.return(undefined);
    }
  }
  return [head, whole()];
}
