import { realpath, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isCredentialPath } from '../../access/credentials.js';
import { isWithin } from '../../access/paths.js';
import type { Grant, Scope } from '../../protocol/builtin.js';

export interface RealGrant extends Grant {
  /** The path as the host gave it. */
  written: string;
}

/** A scope with its links resolved, less the grants that cannot be honoured. */
export interface View {
  cwd: string;
  grants: RealGrant[];
  workspace: string | undefined;
}

/** The folders above a path, from the nearest up. */
export function ancestors(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [parent, ...ancestors(parent)];
}

function realOrNothing(path: string): Promise<string | undefined> {
  return realpath(path).catch(() => undefined);
}

/** Whether a grant is reached by a link in a folder that commands can write, where they could point it anywhere. */
async function isSteerable({ written, path }: RealGrant, grants: RealGrant[]): Promise<boolean> {
  if (written === path) return false;
  for (const step of [written, ...ancestors(written)]) {
    const [parent = step, target = step] = await Promise.all([dirname(step), step].map(realOrNothing));
    const holds = (grant: Grant): boolean => grant.mode === 'write' && isWithin(grant.path, parent);
    if (grants.some((grant) => grant.written !== written && holds(grant) && !isWithin(grant.path, target))) return true;
  }
  return false;
}

export async function resolveView({ cwd, grants: given, workspaceDir, privateDir }: Scope): Promise<View> {
  const workspace = workspaceDir && (await realOrNothing(workspaceDir));
  const existing: RealGrant[] = [];
  for (const { path: written, mode } of given) {
    const path = await realOrNothing(written);
    if (path) existing.push({ path, written, mode });
  }

  const isForbidden = ({ path, written }: RealGrant): boolean =>
    [path, written].some(isCredentialPath) || (written !== privateDir && !!workspace && isWithin(workspace, path));
  const grants: RealGrant[] = [];
  for (const grant of existing) if (!isForbidden(grant) && !(await isSteerable(grant, existing))) grants.push(grant);

  const start = await realOrNothing(cwd);
  if (!start || !(await stat(start)).isDirectory()) throw new Error(`There is no folder ${cwd} to work in.`);
  if (!grants.some(({ path }) => isWithin(path, start))) throw new Error(`The folder ${cwd} is out of reach.`);
  return { cwd: start, grants, workspace };
}
