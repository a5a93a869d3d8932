import { lstat, readdir, realpath, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { isWithin } from '../../access/paths.js';
import { RookeryError } from '../../protocol/errors.js';

const HOMES = 'agents';

export function homeDirIn(workspaceDir: string, agentId: string): string {
  return join(workspaceDir, HOMES, agentId);
}

function lstatIfAny(path: string) {
  return lstat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
  });
}

/** A link is removed, and never entered. */
async function removeExcept(path: string, spared: string[]): Promise<void> {
  if (spared.some((kept) => isWithin(kept, path))) return;
  const inside = spared.filter((kept) => isWithin(path, kept));
  if (inside.length === 0 || !(await lstat(path)).isDirectory()) return rm(path, { recursive: true, force: true });
  for (const name of await readdir(path)) await removeExcept(join(path, name), inside);
}

/** Removes an agent's home folder, but nothing that is in one of `spare`. */
export async function removeHome(workspaceDir: string, agentId: string, spare: readonly string[]): Promise<void> {
  const homes = join(await realpath(workspaceDir), HOMES);
  const home = join(homes, agentId);
  if (dirname(home) !== homes) throw new RookeryError('INVALID_ID', `'${agentId}' is not an agent's id.`);
  if (!(await lstatIfAny(homes))?.isDirectory() || !(await lstatIfAny(home))) return;
  const spared = await Promise.all(spare.map((path) => realpath(path).catch(() => resolve(path))));
  await removeExcept(home, spared);
}
