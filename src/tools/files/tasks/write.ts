import { randomUUID } from 'node:crypto';
import {
  accessSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fsyncSync,
  lstatSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { atEntry, makeFolders } from '../../../access/pinned.js';
import type { Task, WriteInput } from '../inputs.js';
import { assertRegular } from './open-file.js';
import { task } from './task.js';

function takeOver(fd: number, { uid, gid, mode }: Stats): void {
  try {
    fchownSync(fd, process.getuid?.() === 0 ? uid : -1, gid);
  } catch {
    // Only a member of a group may give a file to it.
  }
  fchmodSync(fd, mode & 0o777);
  // Without this, a power cut could leave neither the old content nor the new.
  fsyncSync(fd);
}

/** Writes a checked real path by renaming a new file onto it, so that a reader sees all of the old or all of the new. */
export function replaceFile(path: string, name: string, content: string): void {
  atEntry(path, (pinned) => {
    const old = lstatSync(pinned, { throwIfNoEntry: false });
    if (old) {
      assertRegular(old, name);
      // A rename alone would replace a read-only file.
      accessSync(pinned, constants.W_OK);
    }
    const draft = join(dirname(pinned), `.rookery-${randomUUID()}.tmp`);
    const fd = openSync(draft, 'wx', old ? 0o600 : 0o666);
    try {
      writeFileSync(fd, content);
      if (old) takeOver(fd, old);
      renameSync(draft, pinned);
    } catch (thrown) {
      rmSync(draft, { force: true });
      throw thrown;
    } finally {
      closeSync(fd);
    }
  });
}

export const locateForWrite = task((reach, { input: { path } }: Task<{ path: string }>) => {
  const real = reach.locate(path, 'write');
  if (path.endsWith('/'))
    throw new Error(`'${path}' names a folder. Give the path of a file: its folders are made for it.`);
  return real;
});

export const writeFile = task((reach, { input }: Task<WriteInput>) => {
  const path = reach.locate(input.path, 'write');
  const name = reach.nameOf(path);
  if (path === reach.cwd) throw new Error("That is the working folder. Give a file's path.");
  makeFolders(dirname(path));
  replaceFile(path, name, input.content);
  return `Wrote ${Buffer.byteLength(input.content)} bytes to ${name}.`;
});
