import { isUtf8 } from 'node:buffer';
import { inMiB } from '../../../protocol/limits.js';
import type { EditInput, Task } from '../inputs.js';
import { withTextFile } from './open-file.js';
import { task } from './task.js';
import { replaceFile } from './write.js';

const MAX_EDIT_SIZE = 16 * 2 ** 20;
const MAX_REPLACEMENTS = 100_000;

function withLf(text: string): string {
  return text.replaceAll('\r\n', '\n');
}

/** Maps rising positions in `withLf(text)` to those in `text`. */
function positionsIn(text: string): (position: number) => number {
  let dropped = 0;
  let next = text.indexOf('\r\n');
  return (position) => {
    for (; next !== -1 && next - dropped < position; dropped++) next = text.indexOf('\r\n', next + 2);
    return position + dropped;
  };
}

/** For rising positions, tells whether that line ends in CRLF. A last line with no end goes by the one before. */
function crlfLinesIn(text: string): (position: number) => boolean {
  const last = text.lastIndexOf('\n');
  let end = -1;
  return (position) => {
    if (end < position) end = position > last ? last : text.indexOf('\n', position);
    return text[end - 1] === '\r';
  };
}

function findPlaces(text: string, sought: string, replaceAll: boolean): number[] {
  const first = text.indexOf(sought);
  if (first === -1)
    throw new Error('oldText is not in the file. Read the file again, and copy the text with its spaces and tabs.');
  if (!replaceAll && text.includes(sought, first + 1)) {
    throw new Error('oldText occurs more than once. Give more of the text around it, or set replaceAll.');
  }
  const places: number[] = [];
  for (let at = first; at !== -1; at = text.indexOf(sought, at + sought.length)) {
    if (places.push(at) > MAX_REPLACEMENTS)
      throw new Error(`oldText occurs over ${MAX_REPLACEMENTS} times, which is too many.`);
  }
  return places;
}

/** LF and CRLF match each other. New lines end as the line that they go into does, and all else stays as it was. */
function replace(text: string, { oldText, newText, replaceAll = false }: EditInput): { edited: string; count: number } {
  if (!oldText.isWellFormed()) throw new Error('oldText has half of a character in it.');
  // Text that was copied up to an LF has half of a CRLF, which stays in the file.
  const endsInCrlf = oldText.endsWith('\r') && text.includes(`${oldText}\n`);
  const normal = (piece: string) => withLf(endsInCrlf ? piece.replace(/\r$/, '') : piece);
  const sought = normal(oldText);
  const lf = normal(newText);
  if (sought === '') throw new Error('oldText is empty. To make a new file, use write_file.');
  const crlf = lf.replaceAll('\n', '\r\n');
  const places = findPlaces(withLf(text), sought, replaceAll);
  if (text.length + places.length * (lf.length - sought.length) > MAX_EDIT_SIZE) {
    throw new Error(`The edit would make the file larger than ${inMiB(MAX_EDIT_SIZE)}, which is the limit.`);
  }

  const original = positionsIn(text);
  const isCrlf = crlfLinesIn(text);
  let edited = '';
  let kept = 0;
  for (const place of places) {
    const start = original(place);
    edited += text.slice(kept, start) + (isCrlf(start) ? crlf : lf);
    kept = original(place + sought.length);
  }
  return { edited: edited + text.slice(kept), count: places.length };
}

export const editFile = task((reach, { input }: Task<EditInput>) => {
  const path = reach.locate(input.path, 'write');
  const name = reach.nameOf(path);
  const { mark, text } = withTextFile(path, name, ({ size, start, read }) => {
    if (size > MAX_EDIT_SIZE)
      throw new Error(`'${name}' is ${inMiB(size)}, and the limit for an edit is ${inMiB(MAX_EDIT_SIZE)}.`);
    const bytes = read(0, size);
    if (!isUtf8(bytes)) throw new Error(`'${name}' is not UTF-8, so an edit could corrupt it. Convert it first.`);
    return { mark: bytes.toString('utf8', 0, start), text: bytes.toString('utf8', start) };
  });
  const { edited, count } = replace(text, input);
  replaceFile(path, name, mark + edited);
  return `Replaced ${count} ${count === 1 ? 'occurrence' : 'occurrences'} in ${name}.`;
});
