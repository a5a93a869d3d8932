import { isUtf8 } from 'node:buffer';
import { DEFAULT_LINES, PAGE_SIZE, type ReadInput, type Task } from '../inputs.js';
import { type TextFile, withTextFile } from './open-file.js';
import { task } from './task.js';

const NEWLINE = 10;
const SCAN_BYTES = 2 ** 18;

/** Passes up to `max` line ends, and gives the position after the last. */
function passLines(bytes: Buffer, max: number): { lines: number; end: number } {
  let lines = 0;
  let end = 0;
  for (; lines < max; lines++) {
    const at = bytes.indexOf(NEWLINE, end);
    if (at === -1) break;
    end = at + 1;
  }
  return { lines, end };
}

/** Where a line starts, counting from 1 at the byte `from`. */
function findLine(file: TextFile, from: number, line: number): number {
  let start = from;
  let passed = 0;
  for (let position = from; passed < line - 1 && position < file.size; position += SCAN_BYTES) {
    const { lines, end } = passLines(file.read(position, SCAN_BYTES), line - 1 - passed);
    passed += lines;
    if (lines > 0) start = position + end;
  }
  if (passed === line - 1 && start < file.size) return start;
  throw new Error(`That is past the end of the file: ${passed + Number(start < file.size)} lines, ${file.size} bytes.`);
}

/** The start of the UTF-8 character that the byte `at` is part of. */
function characterStart(bytes: Buffer, at: number): number {
  let start = at;
  while (start > at - 3 && (bytes[start] ?? 0) >> 6 === 0b10) start--;
  return start;
}

function show(bytes: Buffer, more?: string): string {
  const notes = [isUtf8(bytes) ? '' : 'Bytes that are not UTF-8 are shown as \uFFFD.', more].filter(Boolean);
  return notes.length > 0 ? `${bytes}\n[${notes.join(' ')}]` : `${bytes}`;
}

function readPart(file: TextFile, { offset = 1, limit = DEFAULT_LINES, startByte = 0 }: ReadInput): string {
  if (file.size === file.start) return '[The file is empty.]';
  const start = findLine(file, Math.max(startByte, file.start), offset);
  const bytes = file.read(start, PAGE_SIZE + 1);
  const { lines, end } = passLines(bytes.subarray(0, PAGE_SIZE), limit);
  if (bytes.length <= PAGE_SIZE && (lines < limit || end === bytes.length)) return show(bytes);

  const cut = lines > 0 ? end : characterStart(bytes, PAGE_SIZE);
  const more =
    lines > 0 && startByte === 0
      ? `Lines ${offset}-${offset + lines - 1} of a file of ${file.size} bytes. For more, use offset ${offset + lines}.`
      : `Bytes ${start}-${start + cut - 1} of ${file.size}. For more, use startByte ${start + cut} and no offset.`;
  return show(bytes.subarray(0, cut), more);
}

export const readFile = task((reach, { input }: Task<ReadInput>) =>
  withTextFile(reach.locate(input.path, 'read'), input.path, (file) => readPart(file, input)),
);
