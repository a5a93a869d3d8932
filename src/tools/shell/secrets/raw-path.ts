import { isUtf8 } from 'node:buffer';
import { dirname } from 'node:path';

/** A path with one character for each of its bytes. A name need not be UTF-8, and one that is not must hide nothing. */
export type RawPath = string;

export function toRaw(path: string): RawPath {
  return Buffer.from(path).toString('latin1');
}

export function forSystem(path: RawPath): string | Buffer {
  return /[\x80-\xff]/.test(path) ? Buffer.from(path, 'latin1') : path;
}

/** Mounts go by the whole path, to which a jail adds a prefix of its own. */
const MAX_BYTES = 3000;

/** The path as text, or else the nearest folder above it that a jail can be told of. */
export function nearestNameable(path: RawPath): string {
  const bytes = Buffer.from(path, 'latin1');
  return bytes.length <= MAX_BYTES && isUtf8(bytes) ? bytes.toString() : nearestNameable(dirname(path));
}
