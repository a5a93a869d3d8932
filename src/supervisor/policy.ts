import { distance } from 'fastest-levenshtein';
import { type Access, lowerTier, type Tier } from '../access/access.js';
import { fitsPattern } from '../access/name-pattern.js';
import { isWithin } from '../access/paths.js';
import type { Grant } from '../protocol/builtin.js';
import { LIMITS } from '../protocol/limits.js';
import { invalidOption, is, type Rules, rule } from '../protocol/options.js';
import type { Tool } from './tools/tool.js';

/** Names of tools. `*` matches any text. */
export interface ToolFilter {
  /** Only these are offered. */
  allowTools?: readonly string[] | undefined;
  /** These never are. It wins over `allowTools`. */
  disallowTools?: readonly string[] | undefined;
}

const isNames = is.arrayOf(is.text);
const isPatterns = rule(
  `an array of at most ${LIMITS.toolPatterns} strings, none blank`,
  (list) => Object(list).length <= LIMITS.toolPatterns && isNames.test(list),
  { ...isNames.schema, maxItems: LIMITS.toolPatterns },
);

export const FILTER_RULES: Rules<ToolFilter> = { allowTools: isPatterns, disallowTools: isPatterns };

/** What one turn may do: its agent's settings, less all that the turn, and those it works for, took away. */
export interface Policy {
  readonly tier: Tier;
  /** Besides `actionDir`. */
  readonly grants: readonly Grant[];
  readonly filters: readonly ToolFilter[];
}

export function covers(wider: Grant, grant: Grant): boolean {
  return isWithin(wider.path, grant.path) && (wider.mode === 'write' || grant.mode === 'read');
}

export function foldersOf({ grants }: Pick<Policy, 'grants'>, actionDir: string | undefined): readonly Grant[] {
  return actionDir ? [{ path: actionDir, mode: 'write' }, ...grants] : grants;
}

/** Only what both allow. */
export function narrow(policy: Policy, by: Policy, actionDir: string | undefined): Policy {
  const within = (a: Policy, b: Policy): Grant[] =>
    a.grants.filter((grant) => foldersOf(b, actionDir).some((wider) => covers(wider, grant)));
  return {
    tier: lowerTier(policy.tier, by.tier),
    grants: [...new Set([...within(policy, by), ...within(by, policy)])],
    filters: [...policy.filters, ...by.filters],
  };
}

export function checkNarrows(where: string, asked: Access, had: Access, actionDir: string | undefined): void {
  if (lowerTier(asked.tier, had.tier) !== asked.tier) {
    throw invalidOption(where, `'access' can only narrow, and ${asked.tier} is wider than the agent's ${had.tier}.`);
  }
  const beyond = asked.grants.find((grant) => !foldersOf(had, actionDir).some((wider) => covers(wider, grant)));
  if (beyond)
    throw invalidOption(where, `'access' can only narrow, and the agent may not ${beyond.mode} ${beyond.path}.`);
}

function names(patterns: readonly string[] | undefined, name: string): boolean | undefined {
  return patterns?.some((pattern) => fitsPattern(name, pattern));
}

export function permits({ tier, filters }: Policy, { name, effect }: Tool): boolean {
  if (tier === 'readonly' && effect === 'write') return false;
  return filters.every(
    ({ allowTools, disallowTools }) => names(allowTools, name) !== false && !names(disallowTools, name),
  );
}

const BUILT_IN =
  'read_file write_file edit_file list_dir glob grep shell web_fetch web_search read_skill ask_agent tell_agent delegate';

/** A list may name tools that an agent lacks. But one that misses by a letter would leave a tool on offer, unnoticed. */
export function checkSpelling(
  where: string,
  { allowTools = [], disallowTools = [] }: ToolFilter,
  tools: readonly Tool[],
): void {
  const known = [...BUILT_IN.split(' '), ...tools.map(({ name }) => name)];
  for (const name of [...allowTools, ...disallowTools]) {
    const meant =
      !known.includes(name) &&
      !name.includes('*') &&
      known.find((other) => distance(name.toLowerCase(), other.toLowerCase()) <= 1);
    if (meant) throw invalidOption(where, `there is no tool '${name}'. Did you mean '${meant}'?`);
  }
}

/** A copy of the lists, or undefined if there are none. */
export function filterOf({ allowTools, disallowTools }: ToolFilter): ToolFilter | undefined {
  if (!allowTools && !disallowTools) return undefined;
  return { allowTools: allowTools && [...allowTools], disallowTools: disallowTools && [...disallowTools] };
}
