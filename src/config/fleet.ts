import { type AgentSettings, type Module, type Provider, type RuntimeOptions, Workspace } from '../index.js';
import { fleetOperations } from '../operations/fleet-operations.js';
import { withIncluded } from '../supervisor/modules/module.js';
import { AgentReader } from './agents.js';
import type { Config } from './config.js';
import type { Path } from './document.js';
import { loadModule, loadPart, placed } from './modules.js';
import { ALWAYS_ON, type PartName } from './parts.js';
import { LIMIT_RULES } from './rules.js';

/** What a command's flags change. */
export interface Overrides {
  /** The default provider. */
  provider?: Provider | undefined;
  /** It stands in for every provider, and none of the file's is made. */
  isOnlyProvider?: boolean | undefined;
  workspace?: string | undefined;
  store?: string | undefined;
  /** The workspace of a fleet that is given no other place. */
  fallbackWorkspace?: string | undefined;
  /** An agent and a template, both called `default`. */
  defaultAgent?: AgentSettings | undefined;
  isOneShot?: boolean | undefined;
}

/** Where a fleet keeps its data. With neither, it keeps none. */
export function storageOf(config: Config, overrides: Overrides): { workspace?: string | undefined; store?: unknown } {
  if (overrides.store) return { store: overrides.store };
  if (overrides.workspace) return { workspace: overrides.workspace };
  const { workspace, store } = config.top('workspace', 'store');
  if (workspace && store) throw config.document.mistake(['store'], `keep either 'store' or 'workspace'.`);
  if (store) return { store };
  return { workspace: workspace ? config.document.place(workspace as string) : overrides.fallbackWorkspace };
}

async function postgresModule(store: unknown): Promise<Module> {
  return (await import('../postgres/index.js')).default((typeof store === 'string' ? { url: store } : store) as never);
}

/** The options of the runtime that a file declares. Its agents are registered as that runtime starts. */
export async function fleetOf(config: Config, overrides: Overrides = {}): Promise<RuntimeOptions> {
  const { document, providers } = config;
  const { provider = config.provider(), isOnlyProvider, defaultAgent, isOneShot = false } = overrides;
  const context = { baseDir: document.dir, hasNoFile: config.hasNoFile, isOneShot };
  const parts = (...names: PartName[]): Promise<Module[]> =>
    Promise.all(
      names
        .filter((name) => ALWAYS_ON.includes(name) || config.section(name) !== undefined)
        .map((name) => loadPart(document, name, config.section(name), context)),
    );
  const providerNamed = (name: string, at: Path): Provider => {
    document.checkName('provider', name, providers.names, at);
    return isOnlyProvider ? (provider as Provider) : providers.get(name, at);
  };

  const own: Module[] = [];
  for (const entry of config.entries('modules', 'use')) own.push(await loadModule(document, entry, context));
  const suppliers = withIncluded([...own, ...(await parts('search', 'memory', 'backend'))]);
  const reader = new AgentReader(document, providerNamed, config.entries('mcp', 'name'), suppliers);
  const [agents = [], templates = []] = ['agents', 'templates'].map((key) => {
    const entries = config.entries(key, 'id').map((entry) => ({ ...entry, settings: reader.read(entry) }));
    const taken = defaultAgent && entries.find(({ name }) => name === 'default');
    if (taken) throw document.mistake(taken.path, `'default' is declared here, so flags cannot set it up too.`);
    return defaultAgent ? [...entries, { name: 'default', path: undefined, settings: defaultAgent }] : entries;
  });

  const declaredAgents: Module = {
    name: 'config',
    start({ runtime }) {
      for (const { name, path, settings } of agents) {
        const register = () => runtime.agent({ ...settings, id: name });
        if (path) document.checked(path, register);
        else register();
      }
    },
  };
  const operations = fleetOperations({
    templates: Object.fromEntries(templates.map(({ name, settings }) => [name, settings])),
    providers: Object.fromEntries(providers.names.map((name) => [name, providerNamed(name, ['providers'])])),
  });
  const hasOwnStore = suppliers.some((module) => module.store);
  const { workspace, store } = storageOf(
    config,
    hasOwnStore ? { ...overrides, fallbackWorkspace: undefined } : overrides,
  );
  return {
    ...config.top(...Object.keys(LIMIT_RULES)),
    provider,
    workspace: workspace === undefined ? undefined : Workspace.dir(workspace),
    // Work is addressed to agents only once they are there.
    modules: [
      ...(store ? [await postgresModule(store)] : []),
      ...suppliers,
      declaredAgents,
      config.section('templates') ? placed(document, ['templates'], operations) : operations,
      ...(await parts('cron', 'channels')),
    ],
  };
}
