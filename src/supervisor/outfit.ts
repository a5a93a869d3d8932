import { resolve } from 'node:path';
import { invalidOption } from '../protocol/options.js';
import { type AgentSettings, DOMAINS, type Domain, type Reach, TOOL_GROUPS, type ToolGroup } from './agent-options.js';
import type { Addition } from './modules/addition.js';
import { filterOf, type ToolFilter } from './policy.js';
import type { Settings } from './settings.js';

export interface Subagent {
  readonly description: string | undefined;
  readonly settings: Settings;
}

/** The options that an outfit is made from. */
export const OUTFIT_OPTIONS = [
  'toolGroups',
  'domains',
  'allowTools',
  'disallowTools',
  'sandbox',
  'jail',
  'web',
  'mcp',
  'skillsDir',
  'includeUserSkills',
  'peers',
  'subagents',
] as const satisfies (keyof AgentSettings)[];

export type OutfitOptions = Pick<AgentSettings, (typeof OUTFIT_OPTIONS)[number]>;

/** All that an agent has, or is denied, beyond its own prompt and tools. Most agents have none, and pay for none. */
export interface Outfit {
  /** As they were given, but copied. */
  readonly options: OutfitOptions;
  readonly toolGroups: readonly ToolGroup[];
  readonly domains: readonly Domain[];
  readonly filter: ToolFilter | undefined;
  readonly additions: readonly Addition[];
  readonly subagents: Map<string, Subagent>;
}

/** The option that asks for each subsystem. */
const ASKS_FOR: [keyof OutfitOptions, Domain][] = [
  ['mcp', 'mcp'],
  ['skillsDir', 'skills'],
  ['includeUserSkills', 'skills'],
  ['peers', 'agents'],
  ['subagents', 'agents'],
];

function isSet(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

/** Changing an option's value later must give the agent nothing. Each sub-agent is copied as it is checked. */
function copyOf(value: unknown): unknown {
  return Array.isArray(value) ? [...value] : structuredClone(value);
}

function checkWithin(where: string, option: keyof Reach, asked: readonly string[], ceiling: readonly string[]): void {
  const beyond = asked.find((name) => !ceiling.includes(name));
  if (beyond)
    throw invalidOption(
      where,
      `it asks for '${beyond}', and may only narrow these '${option}': ${ceiling.join(', ') || 'none'}.`,
    );
}

/** Its `subagents` are left for the caller to fill in. */
export function makeOutfit(
  where: string,
  given: AgentSettings,
  ceiling: Reach,
  additions: readonly Addition[],
): Outfit | undefined {
  const hasFolder = given.actionDir !== undefined || isSet(given.access?.grants);
  if (!hasFolder && additions.length === 0 && OUTFIT_OPTIONS.every((name) => given[name] === undefined))
    return undefined;

  const options: OutfitOptions = Object.fromEntries(
    OUTFIT_OPTIONS.flatMap((name) => {
      const value = given[name];
      return value === undefined ? [] : [[name, copyOf(value)]];
    }),
  );
  if (options.skillsDir) options.skillsDir = resolve(options.skillsDir);

  const { toolGroups: mostGroups = TOOL_GROUPS, domains: mostDomains = DOMAINS } = ceiling;
  const wanted = options.domains ?? [
    ...ASKS_FOR.filter(([option]) => isSet(options[option])).map(([, domain]) => domain),
    ...additions.flatMap(({ domain }) => domain ?? []),
  ];
  checkWithin(where, 'domains', wanted, mostDomains);
  checkWithin(where, 'toolGroups', options.toolGroups ?? [], mostGroups);
  return {
    options,
    toolGroups: options.toolGroups ?? (hasFolder ? mostGroups.filter((group) => group !== 'web') : []),
    domains: options.domains ?? mostDomains,
    filter: filterOf(options),
    additions,
    subagents: new Map(),
  };
}
