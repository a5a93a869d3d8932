import { HTTP_SERVER_RULES, STDIO_RULES } from '../mcp/server.js';
import { TIER } from '../operations/shapes.js';
import { isAgentId } from '../protocol/ids.js';
import { about, either, is, nested, type Rule, required } from '../protocol/options.js';
import { ADDRESS_RULES, GUARD_RULES, isToken } from '../server/options.js';
import { COMMON_RULES, SETTINGS_RULES } from '../supervisor/agent-options.js';
import { AZURE_RULES } from '../supervisor/providers/provider-options.js';
import { RUNTIME_RULES } from '../supervisor/runtime-options.js';

/** What a file may hold: the library's own rules, with names and paths where the library takes objects. */

export type NamedRules = Record<string, Rule>;

function without(rules: object, ...names: string[]): NamedRules {
  return Object.fromEntries(Object.entries(rules).filter(([name]) => !names.includes(name)));
}

export const PROVIDER_TYPES = ['openaiCompatible', 'openaiResponses', 'azure'] as const;

export const PROVIDER = nested('provider', {
  ...AZURE_RULES,
  type: is.oneOf(...PROVIDER_TYPES),
  fallbacks: about('The providers to try, in order, when this one fails.', is.arrayOf(is.text)),
});

export const MCP_SERVER = either(
  nested('mcp', without(STDIO_RULES, 'name')),
  nested('mcp', without(HTTP_SERVER_RULES, 'name')),
);

const GRANT = either(is.text, nested('trust', { path: required(is.text), mode: is.oneOf('read', 'write') }));

const ACCESS = either(
  TIER,
  nested('access', {
    tier: required(TIER),
    trust: about('Folders besides actionDir. A path alone may only be read.', is.arrayOf(GRANT)),
    approvalTimeoutMs: is.delay(),
  }),
);

const SHARED = {
  provider: about(`A provider's name.`, is.text),
  access: about('What it may do. Default: readonly.', ACCESS),
  tools: about(`The names of modules' tools.`, is.arrayOf(is.text)),
};

const SUBAGENT_RULES: NamedRules = {
  ...COMMON_RULES,
  ...SHARED,
  id: required(isAgentId),
  description: is.string,
};

export const AGENT_RULES: NamedRules = {
  ...without(SETTINGS_RULES, 'onApproval'),
  ...SHARED,
  mcp: about('The names of MCP servers.', is.arrayOf(is.text)),
  subagents: is.arrayOf(nested('A sub-agent', SUBAGENT_RULES)),
};

export const SERVER = nested('server', {
  ...ADDRESS_RULES,
  ...GUARD_RULES,
  token: about('The bearer token, unless ROOKERY_TOKEN is set. Default: a generated one.', isToken),
});

export const LIMIT_RULES = without(
  RUNTIME_RULES,
  'provider',
  'backend',
  'modules',
  'workspace',
  'resolveAgent',
  'allowMultiple',
);

/** A key at the top that only holds YAML anchors. */
export const ANCHOR_KEY = /^x-/;

/** The keys at the top that are not sections. */
export const TOP_RULES: NamedRules = {
  $schema: is.string,
  provider: about(`The default provider's name.`, is.text),
  workspace: about('The folder where sessions are kept.', is.text),
  store: about(
    `A postgres:// URL, or the options of a Postgres store, in place of a workspace.`,
    either(is.text, is.object),
  ),
  ...LIMIT_RULES,
};
