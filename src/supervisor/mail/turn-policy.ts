import { resolve } from 'node:path';
import { lowerTier } from '../../access/access.js';
import { isWithin } from '../../access/paths.js';
import { invalidOption } from '../../protocol/options.js';
import type { Lineage } from '../peers/lineage.js';
import { foldersOf, narrow, type Policy } from '../policy.js';
import type { Settings } from '../settings.js';
import type { TurnRequest } from './turn-request.js';

const NO_FILTERS: Policy['filters'] = [];

export function policyOf(
  { access, actionDir, outfit }: Settings,
  { options, filter }: TurnRequest,
  lineage: Lineage | undefined,
): Policy {
  const highestTier = outfit?.options.sandbox === 'readonly' ? 'readonly' : lineage?.highestTier;
  let policy: Policy = {
    tier: lowerTier(access.tier, highestTier),
    grants: access.grants,
    filters: outfit?.filter || filter ? [outfit?.filter, filter].filter((lists) => !!lists) : NO_FILTERS,
  };
  if (options.access) policy = narrow(policy, { ...options.access, filters: NO_FILTERS }, actionDir);
  return lineage?.subagent && lineage.waiter ? narrow(policy, lineage.waiter.policy, actionDir) : policy;
}

/** A sub-agent works in its parent turn's `cwd`, unless it has given up the folder that holds it. */
export function inheritCwd(policy: Policy, actionDir: string | undefined, cwd: string | undefined): string | undefined {
  return cwd && foldersOf(policy, actionDir).some((folder) => isWithin(folder.path, cwd)) ? cwd : undefined;
}

/** Throws unless `cwd`, resolved against the agent's first folder, lies in one of its folders. */
export function resolveCwd(policy: Pick<Policy, 'grants'>, actionDir: string | undefined, cwd: string): string {
  const folders = foldersOf(policy, actionDir);
  const path = resolve(folders[0]?.path ?? '', cwd);
  if (folders.some((folder) => isWithin(folder.path, path))) return path;
  throw invalidOption('The turn', `'cwd' must lie in the agent's 'actionDir', or in a folder that its access trusts.`);
}
