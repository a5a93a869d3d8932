import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { isCredentialPath } from '../../access/credentials.js';
import { isWithin } from '../../access/paths.js';
import { Reach, realGrants } from '../../access/reach.js';
import { realPath } from '../../access/real-path.js';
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

/** It blocks, but only for a few look-ups, where starting the command blocks for far longer. */
export function resolveView(scope: Scope): View {
  const reach = new Reach(scope);
  const sound = realGrants(scope.grants);
  const grants = scope.grants
    .map(({ path: written, mode }) => ({ path: realPath(written).path, written, mode }))
    .filter(({ path, mode }) => sound.some((grant) => grant.path === path && grant.mode === mode))
    .filter(({ path, written }) => existsSync(path) && reach.shows(path) && !isCredentialPath(written));

  const { cwd } = reach;
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`There is no folder ${scope.cwd} to work in.`);
  if (!reach.shows(cwd) || !grants.some(({ path }) => isWithin(path, cwd)))
    throw new Error(`The folder ${scope.cwd} is out of reach.`);
  return { cwd, grants, workspace: scope.workspaceDir && realPath(scope.workspaceDir).path };
}
