import { closeSync, constants, existsSync, mkdirSync, openSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

const DESCRIPTORS = '/proc/self/fd';
const CAN_PIN = existsSync(DESCRIPTORS);

/**
 * Runs `use` on a folder whose real path has been checked. On Linux `use` gets a path through an open descriptor, which
 * stays on that folder even if a symlink is swapped in above it. Elsewhere the path is only checked once more.
 */
export function inFolder<Result>(folder: string, use: (pinned: string) => Result): Result {
  const fd = CAN_PIN ? openSync(folder, constants.O_RDONLY | constants.O_DIRECTORY) : undefined;
  try {
    const pinned = fd === undefined ? folder : `${DESCRIPTORS}/${fd}`;
    if (realpathSync.native(pinned) !== folder) throw new Error('A folder on the path has just been moved. Try again.');
    return use(pinned);
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

/** As `inFolder`, for one entry of a folder. `use` must not follow it if it is a symlink. */
export function atEntry<Result>(path: string, use: (pinned: string) => Result): Result {
  return inFolder(dirname(path), (folder) => use(join(folder, basename(path) || '.')));
}

/** Makes a folder and those above it, each inside its pinned parent. */
export function makeFolders(folder: string): void {
  if (existsSync(folder)) return;
  makeFolders(dirname(folder));
  // With `recursive`, it is no error that another thread has just made it.
  atEntry(folder, (pinned) => mkdirSync(pinned, { recursive: true }));
}
