import { rmSync, statSync, writeFileSync } from 'node:fs';
import { lstat, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { EPHEMERAL_PREFIX, OWNER_FILE, readOwner, stateOf } from '../owner.js';
import { tryLock } from './lock.js';

/** Left by a sweep that finds the lock free but cannot tell whether the owner lives. */
const NOTICE_FILE = 'rookery.unclaimed';

/** Far longer than a live runtime takes to replace its store thread. */
const NOTICE_MS = 5 * 60_000;

/** Shows that the workspace is still in use. The caller holds its lock. */
export function withdrawNotice(dir: string): void {
  rmSync(join(dir, NOTICE_FILE), { force: true });
}

/** The caller holds the lock, so the owner cannot take it back without seeing the notice. */
function noticeHasRunOut(dir: string): boolean {
  const file = join(dir, NOTICE_FILE);
  const notice = statSync(file, { throwIfNoEntry: false });
  if (notice) return Date.now() - notice.mtimeMs >= NOTICE_MS;
  writeFileSync(file, '', { mode: 0o600 });
  return false;
}

async function judge(dir: string): Promise<'keep' | 'remove' | 'wait'> {
  const entry = await lstat(dir);
  if (!entry.isDirectory() || (process.geteuid && entry.uid !== process.geteuid())) return 'keep';
  const owner = readOwner(dir);
  if (!owner?.ephemeral) return 'keep';
  const state = stateOf(owner);
  const lock = state !== 'alive' && tryLock(dir, 0);
  if (!lock) return 'keep';
  try {
    return state === 'dead' || noticeHasRunOut(dir) ? 'remove' : 'wait';
  } finally {
    lock.release();
  }
}

/** The owner file goes last, so that a removal cut short is finished by the next sweep. */
async function remove(dir: string): Promise<void> {
  const everything = { recursive: true, force: true };
  for (const name of await readdir(dir)) if (name !== OWNER_FILE) await rm(join(dir, name), everything);
  await rm(dir, everything);
}

/** Removes the ephemeral workspaces in `parent` whose runtimes have died. Never rejects. */
export async function sweep(parent: string): Promise<void> {
  let waiting = false;
  for (const name of await readdir(parent).catch(() => [])) {
    if (!name.startsWith(EPHEMERAL_PREFIX)) continue;
    const dir = join(parent, name);
    try {
      const verdict = await judge(dir);
      if (verdict === 'remove') await remove(dir);
      waiting ||= verdict === 'wait';
    } catch {
      // Its owner or another sweep removed it first, or it is out of reach. Neither concerns this runtime.
    }
  }
  if (waiting) setTimeout(sweep, NOTICE_MS, parent).unref();
}
