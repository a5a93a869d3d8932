import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { asRookeryError } from '../../protocol/errors.js';
import { EPHEMERAL_PREFIX, OWNER_FILE, readOwner, stateOf, workspaceLocked, writeOwner } from '../../store/owner.js';
import type { StoreFolder } from '../../store/thread.js';

/** A workspace's place on disk. */
export interface Folder extends StoreFolder {
  /** Called once the store thread holds the lock. */
  claim(): void;
  /** Called once the store thread has gone, whether or not it ever held the lock. */
  release(): Promise<void>;
}

const EVERYTHING = { recursive: true, force: true, maxRetries: 3 };

/** One exit listener serves them all. */
const ephemeralDirs = new Set<string>();

function removeEphemeralDirs(): void {
  for (const dir of ephemeralDirs) {
    try {
      rmSync(dir, EVERYTHING);
    } catch {
      // The next start sweeps it. An error here would change the host's exit code.
    }
  }
}

export function ephemeralFolder(): Folder {
  let dir: string;
  try {
    dir = mkdtempSync(resolve(tmpdir(), EPHEMERAL_PREFIX));
    if (ephemeralDirs.add(dir).size === 1) process.on('exit', removeEphemeralDirs);
    writeOwner(dir, true);
  } catch (thrown) {
    const context = `Cannot make a workspace in ${tmpdir()} (set TMPDIR to a writable folder, or use Workspace.dir)`;
    throw asRookeryError(thrown, 'STORE_FAILED', context);
  }
  return {
    dir,
    ephemeral: true,
    claim() {},
    async release() {
      await rm(dir, EVERYTHING);
      ephemeralDirs.delete(dir);
      if (ephemeralDirs.size === 0) process.off('exit', removeEphemeralDirs);
    },
  };
}

export function lastingFolder(path: string): Folder {
  const dir = resolve(path);
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
  } catch (thrown) {
    throw asRookeryError(thrown, 'STORE_FAILED', `Cannot use ${dir} as a workspace, which must be a writable folder`);
  }
  const owner = readOwner(dir);
  if (owner && stateOf(owner) === 'alive') throw workspaceLocked(dir);
  let claimed = false;
  return {
    dir,
    ephemeral: false,
    claim() {
      claimed = true;
      try {
        writeOwner(dir, false);
      } catch {
        // The lock still holds, and a workspace on a full disk must open so that sessions can be read.
      }
    },
    async release() {
      if (claimed) rmSync(join(dir, OWNER_FILE), { force: true });
    },
  };
}
