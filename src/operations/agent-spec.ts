import { accessUnder } from '../access/access-under.js';
import { Access, type AgentSettings, type Provider, type Tier } from '../index.js';
import { about, hintFor, invalidOption, is, type Rules, rule } from '../protocol/options.js';
import { TIER } from './shapes.js';

/** What the operator lets callers make agents from. */
export interface Offer {
  /**
   * Settings by name. A caller's agent has its template's folders, tools, MCP servers and budget, and at most its
   * access. Without one called `default`, an agent that names none is read-only and has no tools.
   */
  templates?: Readonly<Record<string, AgentSettings>> | undefined;
  /** The providers that callers may choose, by name. */
  providers?: Readonly<Record<string, Provider>> | undefined;
}

/** All that a caller can say of an agent. None of it names a URL, a folder or a command, or widens the template. */
export interface AgentChoices {
  systemPrompt?: string;
  provider?: string;
  model?: string;
  access?: Tier;
  disallowTools?: string[];
  maxSteps?: number;
  concurrency?: number;
}

export interface AgentSpec extends AgentChoices {
  template?: string;
}

/** Every list of agents repeats it. */
const LONGEST_MODEL_NAME = 1000;

const isModelName = rule(
  `a name of 1 to ${LONGEST_MODEL_NAME} characters`,
  (name) => is.text.test(name) && (name as string).length <= LONGEST_MODEL_NAME,
  { type: 'string', maxLength: LONGEST_MODEL_NAME },
);

export const CHOICE_RULES: Rules<AgentChoices> = {
  systemPrompt: about('What the model is told first.', is.string),
  provider: about('The name of a provider that the operator declared.', is.text),
  model: about(`Default: the provider's.`, isModelName),
  access: about(`At most the template's, which is the default.`, TIER),
  disallowTools: about(`Tools that it never gets. '*' matches any text.`, is.arrayOf(is.text)),
  maxSteps: about(`Model calls in one turn, up to the template's.`, is.integer(1)),
  concurrency: about(`How many of its sessions may run a turn at once, up to the template's.`, is.integer(1)),
};

function named<Value>(where: string, kind: string, offered: Readonly<Record<string, Value>>, name: string): Value {
  if (Object.hasOwn(offered, name)) return offered[name] as Value;
  throw invalidOption(where, `there is no ${kind} '${name}'. ${hintFor(name, Object.keys(offered), `${kind}s`)}`);
}

export function atMost(where: string, option: string, asked: number | undefined, most = Infinity): number | undefined {
  if (asked === undefined || asked <= most) return asked;
  throw invalidOption(where, `'${option}' can be at most ${most}, which the operator set.`);
}

export function narrowed(where: string, access: Access, tier: Tier): Access {
  const lowered = accessUnder(tier, access);
  if (lowered.tier === tier) return lowered;
  throw invalidOption(where, `'access' can be at most ${access.tier}, which the operator set.`);
}

/** A list that named a tool which has been taken away would be refused as misspelt: `set_user` for `get_user`. */
function forgetWriters(settings: AgentSettings, { tools = [] }: AgentSettings): void {
  const gone = tools.flatMap((tool) => (typeof tool === 'string' || tool.effect === 'read' ? [] : tool.name));
  settings.allowTools &&= settings.allowTools.filter((name) => !gone.includes(name));
  settings.disallowTools &&= settings.disallowTools.filter((name) => !gone.includes(name));
}

export function settingsOf(where: string, spec: AgentSpec, { templates = {}, providers = {} }: Offer): AgentSettings {
  const base =
    spec.template === undefined ? (templates.default ?? {}) : named(where, 'template', templates, spec.template);
  const settings = { ...base };
  const { systemPrompt, provider, model, access, disallowTools, maxSteps, concurrency } = spec;
  if (systemPrompt !== undefined) settings.systemPrompt = systemPrompt;
  if (provider) settings.provider = named(where, 'provider', providers, provider);
  if (provider || model) settings.model = model;
  if (access) settings.access = narrowed(where, base.access ?? Access.readonly(), access);
  if (access === 'readonly')
    settings.tools = base.tools?.filter((tool) => typeof tool === 'string' || tool.effect === 'read');
  else if (access) settings.tools = base.tools;
  if (disallowTools) settings.disallowTools = [...(base.disallowTools ?? []), ...disallowTools];
  if (access === 'readonly') forgetWriters(settings, base);
  if (maxSteps) settings.maxSteps = atMost(where, 'maxSteps', maxSteps, base.maxSteps);
  if (concurrency) settings.concurrency = atMost(where, 'concurrency', concurrency, base.concurrency);
  return settings;
}
