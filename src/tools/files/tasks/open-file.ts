import { closeSync, constants, fstatSync, lstatSync, openSync, readSync, type Stats } from 'node:fs';
import { atEntry } from '../../../access/pinned.js';

const BOM = Buffer.from('\uFEFF');
const UTF16_BOM = /fffe|feff/;
/** As far as Git looks for a NUL. */
const SNIFF_BYTES = 8000;
/** Should the entry be swapped after it was looked at, a symlink is not followed and a FIFO does not block. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK | constants.O_NOCTTY;

export interface TextFile {
  size: number;
  /** Where the text starts: after the byte order mark, if there is one. */
  start: number;
  read(position: number, length: number): Buffer;
}

export function assertRegular(stats: Stats, name: string): void {
  if (stats.isFile()) return;
  if (stats.isDirectory()) throw new Error(`'${name}' is a folder. Use list_dir to see what is in it.`);
  const kind = stats.isFIFO()
    ? 'a FIFO'
    : stats.isSocket()
      ? 'a socket'
      : stats.isSymbolicLink()
        ? 'a symlink'
        : 'a device';
  throw new Error(`'${name}' is ${kind}, not a regular file.`);
}

/** Opens a checked real path for as long as `use` runs. It throws unless that is a regular file of text. */
export function withTextFile<Result>(path: string, name: string, use: (file: TextFile) => Result): Result {
  const fd = atEntry(path, (pinned) => {
    // Merely opening a device or a FIFO can have an effect.
    assertRegular(lstatSync(pinned), name);
    return openSync(pinned, READ_FLAGS);
  });
  try {
    const stats = fstatSync(fd);
    assertRegular(stats, name);
    const read = (position: number, length: number): Buffer => {
      const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(length, stats.size - position)));
      return bytes.length === 0 ? bytes : bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, position));
    };
    const head = read(0, SNIFF_BYTES);
    if (UTF16_BOM.test(head.toString('hex', 0, 2)))
      throw new Error(`'${name}' is UTF-16, not UTF-8. Convert it first.`);
    if (head.includes(0)) throw new Error(`'${name}' is a binary file of ${stats.size} bytes, not UTF-8 text.`);
    return use({ size: stats.size, start: BOM.equals(head.subarray(0, BOM.length)) ? BOM.length : 0, read });
  } finally {
    closeSync(fd);
  }
}
