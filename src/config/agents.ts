import {
  Access,
  type AgentSettings,
  type McpHttpOptions,
  McpServer,
  type McpStdioOptions,
  type Module,
  type Provider,
  type Tier,
  type Tool,
} from '../index.js';
import { objectSchema, optionChecker, rule } from '../protocol/options.js';
import { agentOptionRules } from '../supervisor/modules/agent-rules.js';
import type { Document, Path } from './document.js';
import type { Entry } from './entries.js';
import { AGENT_RULES, MCP_SERVER, type NamedRules } from './rules.js';

interface DeclaredAccess {
  tier: Tier;
  trust?: (string | { path: string; mode?: 'read' | 'write' })[];
  approvalTimeoutMs?: number;
}

/** The options that the file gives in another form than the library takes. */
interface Declared {
  provider?: string;
  access?: Tier | DeclaredAccess;
  actionDir?: string;
  skillsDir?: string;
  tools?: string[];
  mcp?: string[];
  subagents?: Declared[];
}

/** An agent's options in a file, with those that these modules add. */
export function agentRules(modules: readonly Module[]): NamedRules {
  const added = modules.flatMap(({ agentOptions = {} }) => Object.entries(agentOptions));
  const described = added.map(([name, { schema }]) => [name, rule('anything', () => true, schema)]);
  return { ...AGENT_RULES, ...agentOptionRules([]), ...Object.fromEntries(described) };
}

function mcpServerOf(document: Document, { name, declared, path }: Entry): McpServer {
  const options = { ...(document.expand(declared, path, MCP_SERVER.schema) as object), name };
  return document.checked(path, () => {
    if ('url' in options) return McpServer.http(options as McpHttpOptions);
    const { cwd = '.' } = options as McpStdioOptions;
    return McpServer.stdio({
      ...(options as McpStdioOptions),
      cwd: typeof cwd === 'string' ? document.place(cwd) : cwd,
    });
  });
}

/** Makes the settings of the agents and templates in a file. */
export class AgentReader {
  readonly #document: Document;
  readonly #providerNamed: (name: string, at: Path) => Provider;
  readonly #servers: ReadonlyMap<string, McpServer>;
  readonly #tools: ReadonlyMap<string, Tool>;
  readonly #check: (declared: unknown) => void;
  readonly #schema: Record<string, unknown>;

  constructor(
    document: Document,
    providerNamed: (name: string, at: Path) => Provider,
    servers: Entry[],
    modules: readonly Module[],
  ) {
    const rules = agentRules(modules);
    this.#document = document;
    this.#providerNamed = providerNamed;
    this.#servers = new Map(servers.map((entry) => [entry.name, mcpServerOf(document, entry)]));
    this.#tools = new Map(modules.flatMap(({ tools = [] }) => tools.map((tool) => [tool.name, tool])));
    this.#check = optionChecker('The agent', rules);
    this.#schema = objectSchema(rules);
  }

  read({ declared, path }: Entry): AgentSettings {
    const expanded = this.#document.expand(declared, path, this.#schema);
    return this.#document.checked(path, () => {
      this.#check(expanded);
      return this.#settingsOf(expanded as Declared, path);
    });
  }

  #settingsOf(
    { provider, access, actionDir, skillsDir, tools, mcp, subagents, ...plain }: Declared,
    path: Path,
  ): AgentSettings {
    const document = this.#document;
    const pick =
      <Value>(kind: string, key: string, known: ReadonlyMap<string, Value>) =>
      (name: string) => {
        document.checkName(kind, name, [...known.keys()], [...path, key]);
        return known.get(name);
      };
    const made = {
      provider: provider && this.#providerNamed(provider, [...path, 'provider']),
      access: access && this.#accessOf(typeof access === 'string' ? { tier: access } : access),
      actionDir: actionDir && document.place(actionDir),
      skillsDir: skillsDir && document.place(skillsDir),
      tools: tools?.map(pick('tool', 'tools', this.#tools)),
      mcp: mcp?.map(pick('MCP server', 'mcp', this.#servers)),
      subagents: subagents?.map((each, at) => this.#settingsOf(each, [...path, 'subagents', at])),
    };
    return { ...plain, ...Object.fromEntries(Object.entries(made).filter(([, value]) => value !== undefined)) };
  }

  #accessOf({ tier, trust = [], approvalTimeoutMs }: DeclaredAccess): Access {
    if (approvalTimeoutMs !== undefined && tier !== 'supervised')
      throw new Error(`'approvalTimeoutMs' is for the supervised tier.`);
    return trust
      .map((grant) => (typeof grant === 'string' ? { path: grant } : grant))
      .reduce(
        (access, { path, mode }) => access.trust(this.#document.place(path), mode),
        tier === 'supervised' ? Access.supervised({ approvalTimeoutMs }) : Access[tier](),
      );
  }
}
