import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { realGrants } from '../../access/reach.js';
import { realPath } from '../../access/real-path.js';
import type { Grant, Scope } from '../../protocol/builtin.js';
import type { TurnJob } from '../mail/turn-job.js';
import { covers, foldersOf, type Policy } from '../policy.js';
import type { Settings } from '../settings.js';

/** Where a turn's file and shell tools may act. */
export function scopeOf({ fleet, agent, principal, policy, cwd }: TurnJob): Scope {
  // A sub-agent that gave up its parent's grants gets no folder in their place.
  const { actionDir, access } = principal.settings;
  const privateDir = actionDir || access.grants.length > 0 ? undefined : privateDirIn(fleet.holderOf(agent).homeDir);
  const folders = foldersOf({ grants: grantsOf(policy, principal.settings) }, actionDir ?? privateDir);
  const [first] = folders;
  if (!first) throw new Error('this turn has no folder to work in.');
  return {
    cwd: cwd ?? first.path,
    grants: folders.map(({ path, mode }) => ({ path, mode: policy.tier === 'readonly' ? 'read' : mode })),
    workspaceDir: fleet.workspace.dir,
    privateDir,
  };
}

/** A narrowed grant lies in the agent's as written. It holds only while no symlink leads it out of them. */
function grantsOf({ tier, grants }: Policy, { access, actionDir }: Settings): readonly Grant[] {
  if (grants.length === 0 || (grants === access.grants && tier === access.tier)) return grants;
  const ceiling = realGrants(foldersOf(access, actionDir));
  return grants.filter(({ path, mode }) => {
    const real = { path: realPath(path).path, mode };
    return ceiling.some((wider) => covers(wider, real));
  });
}

function privateDirIn(homeDir: string | undefined): string | undefined {
  const folder = homeDir && join(homeDir, 'files');
  if (folder) mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}
