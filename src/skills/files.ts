import { isUtf8 } from 'node:buffer';
import { constants, type Stats } from 'node:fs';
import { open, realpath } from 'node:fs/promises';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { isCredentialPath } from '../access/credentials.js';
import { isWithin } from '../access/paths.js';
import { inMiB } from '../protocol/limits.js';
import { SKILL_LIMITS } from './limits.js';
import { refusal } from './refusal.js';

/** Opening a FIFO would otherwise wait for a writer. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

export function refuseCredentials(path: string, realPath: string): void {
  if (isCredentialPath(realPath)) throw refusal(path, 'is in a credential store, which no skill may hold.');
}

/** The real path of something in the bundle whose real path is `root`. */
export async function resolveInBundle(root: string, path: string): Promise<string> {
  const realPath = await realpath(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT' && error.code !== 'ELOOP') throw error;
    throw refusal(path, 'is missing, or is a symlink that leads nowhere.');
  });
  if (!isWithin(root, realPath)) throw refusal(path, 'is a symlink that leaves its bundle. Put a copy in its place.');
  refuseCredentials(path, realPath);
  return realPath;
}

/** Differs once a file has been changed or replaced. */
export function stampOf({ dev, ino, size, ctimeMs }: Stats): string {
  return `${dev}:${ino}:${size}:${ctimeMs}`;
}

/** `check` sees the file that was opened, and throws to stop it being read. */
export async function readChecked(realPath: string, check: (stats: Stats) => void): Promise<Buffer> {
  const handle = await open(realPath, READ_FLAGS);
  try {
    check(await handle.stat());
    return await handle.readFile();
  } finally {
    await handle.close();
  }
}

export function refuseSpecial(path: string, stats: Stats): void {
  if (!stats.isFile()) throw refusal(path, 'is not a plain file. A bundle may hold no FIFO, socket or device.');
}

export async function readText(root: string, path: string): Promise<string> {
  const bytes = await readChecked(await resolveInBundle(root, path), (stats) => {
    refuseSpecial(path, stats);
    if (stats.size > SKILL_LIMITS.textBytes) {
      throw refusal(path, `is ${inMiB(stats.size)}, and at most ${inMiB(SKILL_LIMITS.textBytes)} is read as text.`);
    }
  });
  const text = legacyHookDecode(bytes);
  if (text.includes('\0') || (text.includes('\uFFFD') && !isUtf8(bytes))) {
    throw refusal(path, 'is binary, or is text that must be saved again as UTF-8.');
  }
  return text;
}
