import { type Access, isAccess } from '../access/access.js';
import { isMcpServers, type McpServer } from '../mcp/server.js';
import { isAgentId } from '../protocol/ids.js';
import { either, is, optionChecker, type Rules, required, rule } from '../protocol/options.js';
import { isJail, type JailOptions } from '../tools/shell/options.js';
import { isWeb, type WebOptions } from '../tools/web/options.js';
import type { OnApproval } from './approvals/approval.js';
import type { ModuleOptions } from './modules/module.js';
import { FILTER_RULES, type ToolFilter } from './policy.js';
import type { Provider } from './providers/provider.js';
import { isProvider } from './providers/provider-options.js';
import { isTool, type Tool } from './tools/tool.js';
import { type Budget, isBudget } from './traffic/budget.js';

export const TOOL_GROUPS = ['files', 'shell', 'web'] as const;
export type ToolGroup = (typeof TOOL_GROUPS)[number];

export const DOMAINS = ['mcp', 'skills', 'agents', 'memory'] as const;
export type Domain = (typeof DOMAINS)[number];

/** On a runtime, these are the most that its agents may have. */
export interface Reach {
  /** The built-in tools. An agent's default is `files` and `shell` if it has a folder or a grant, and else none. */
  toolGroups?: readonly ToolGroup[] | undefined;
  /** The subsystems that are on. Default: all. */
  domains?: readonly Domain[] | undefined;
}

export const REACH_RULES: Rules<Reach> = {
  toolGroups: is.arrayOf(is.oneOf(...TOOL_GROUPS)),
  domains: is.arrayOf(is.oneOf(...DOMAINS)),
};

/** What an agent and a sub-agent can both be given. */
export interface CommonSettings extends Reach, ToolFilter {
  systemPrompt?: string | undefined;
  /** Default: the runtime's. */
  provider?: Provider | undefined;
  /** Default: the provider's. */
  model?: string | undefined;
  /** Default: `Access.readonly()`. */
  access?: Access | undefined;
  /** A string names a tool of a module. */
  tools?: readonly (Tool | string)[] | undefined;
  /** Model calls in one turn. Default: 50. */
  maxSteps?: number | undefined;
  /** The delegates that it can hand work to. */
  subagents?: readonly SubagentOptions[] | undefined;
}

/** A delegate. It has what its parent has, except for the prompt, peers and sub-agents, and can only narrow that. */
export interface SubagentOptions extends CommonSettings {
  id: string;
  /** Tells the parent's model what to use it for. */
  description?: string | undefined;
}

/** An agent's settings, but for those that modules add. */
export interface CoreSettings extends CommonSettings {
  /** The folder that the agent works in. Rookery never deletes it. */
  actionDir?: string | undefined;
  /** `sandboxed`, the default, jails `shell`. `none` does not. `readonly` removes every tool that writes or executes. */
  sandbox?: 'none' | 'readonly' | 'sandboxed' | undefined;
  /** How `shell` is jailed. */
  jail?: JailOptions | undefined;
  /** For `web_fetch`, which an agent has only with the `web` tool group. */
  web?: WebOptions | undefined;
  /** The MCP servers whose tools it has. */
  mcp?: readonly McpServer[] | undefined;
  /** A folder of `SKILL.md` bundles. */
  skillsDir?: string | undefined;
  /** Also offers the skills in the user's home folder. */
  includeUserSkills?: boolean | undefined;
  /** The ids of the agents that it may message. Default: none. */
  peers?: readonly string[] | undefined;
  onApproval?: OnApproval | undefined;
  /** How many of its sessions may run a turn at once. Default: no limit. 1 makes a classic actor. */
  concurrency?: number | undefined;
  /** How many messages may wait. Default: 100,000. */
  mailboxSize?: number | undefined;
  /** How many bytes may wait. Default: 256 MiB. */
  mailboxBytes?: number | undefined;
  /** How many times in a row one call may run with no progress. Default: 4. */
  maxRepeats?: number | undefined;
  /** For all its turns together, from when it is first set until the agent is removed. */
  budget?: Budget | undefined;
}

/** What `agent.update` can change. */
export interface AgentSettings extends CoreSettings, ModuleOptions {}

export interface AgentOptions extends AgentSettings {
  /** `^[a-z0-9][a-z0-9_-]{0,63}$` */
  id: string;
}

export const COMMON_RULES: Rules<CommonSettings> = {
  systemPrompt: is.string,
  provider: isProvider,
  model: is.text,
  access: isAccess,
  tools: is.arrayOf(either(isTool, rule(`the name of a module's tool`, is.text.test))),
  maxSteps: is.integer(1),
  subagents: is.arrayOf(is.object),
  ...REACH_RULES,
  ...FILTER_RULES,
};

export const SETTINGS_RULES: Rules<CoreSettings> = {
  ...COMMON_RULES,
  actionDir: is.text,
  sandbox: is.oneOf('none', 'readonly', 'sandboxed'),
  jail: isJail,
  web: isWeb,
  mcp: isMcpServers,
  skillsDir: is.text,
  includeUserSkills: is.boolean,
  peers: is.arrayOf(isAgentId),
  onApproval: is.function,
  concurrency: is.limit,
  mailboxSize: is.limit,
  mailboxBytes: is.limit,
  maxRepeats: is.limit,
  budget: isBudget,
};

export const checkSubagent = optionChecker<SubagentOptions>('A sub-agent', {
  id: required(isAgentId),
  description: is.string,
  ...COMMON_RULES,
});
