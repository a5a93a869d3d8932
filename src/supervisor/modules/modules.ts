import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { asRookeryError, RookeryError } from '../../protocol/errors.js';
import { hintFor, invalidOption, is } from '../../protocol/options.js';
import { warn } from '../../protocol/warn.js';
import { type AgentSettings, TOOL_GROUPS, type ToolGroup } from '../agent-options.js';
import type { Runtime } from '../runtime.js';
import type { Resolved } from '../runtime-options.js';
import type { Tool } from '../tools/tool.js';
import type { OpenWorkspace } from '../workspace/open.js';
import { type Addition, additionOf } from './addition.js';
import { agentChecks } from './agent-rules.js';
import { checkApart } from './claims.js';
import { isModule, type Module, type ModuleHost, withIncluded } from './module.js';
import type { Operation } from './operation.js';

interface Loaded {
  readonly module: Module;
  readonly host: ModuleHost;
  readonly closing: AbortController;
  started?: Promise<unknown>;
  stopped?: Promise<void>;
}

const NO_ADDITIONS: readonly Addition[] = [];

export async function stopModule(module: Module): Promise<void> {
  try {
    await module.stop?.();
  } catch (thrown) {
    warn(`Module '${module.name}' did not stop`, thrown);
  }
}

/** A runtime's modules, and all that they offer. */
export class Modules {
  checks = agentChecks([]);
  operations: ReadonlyMap<string, Operation> = new Map();
  readonly #workspace: OpenWorkspace;
  readonly #dir: string | undefined;
  readonly #toolGroups: readonly ToolGroup[];
  readonly #shareLimits: ModuleHost['shareLimits'];
  #loaded: readonly Loaded[] = [];
  #tools: ReadonlyMap<string, Tool> = new Map();
  #options: { name: string; owner: Loaded }[] = [];

  constructor(
    workspace: OpenWorkspace,
    shareLimits: ModuleHost['shareLimits'],
    toolGroups: readonly ToolGroup[] = TOOL_GROUPS,
  ) {
    this.#shareLimits = shareLimits;
    this.#toolGroups = toolGroups;
    this.#workspace = workspace;
    this.#dir = workspace.dir && join(workspace.dir, 'modules');
  }

  /** All that they offer is known before the first of them starts. If one fails, none of them is left running. */
  async start(modules: readonly Module[], runtime: Runtime): Promise<readonly Loaded[]> {
    checkApart([...this.#loaded.map(({ module }) => module), ...modules]);
    const added = modules.map((module) => this.#load(module, runtime));
    this.#index([...this.#loaded, ...added]);
    for (const loaded of added) {
      const { module, host } = loaded;
      try {
        if (host.closing.aborted)
          throw new RookeryError('RUNTIME_CLOSED', 'The runtime closed before its module started.');
        loaded.started = Promise.resolve().then(() => module.start?.(host));
        await loaded.started;
      } catch (thrown) {
        await this.#stop(added);
        throw asRookeryError(thrown, 'MODULE_FAILED', `Module '${module.name}' did not start`);
      }
    }
    return added;
  }

  /** What the module includes stays when it is removed, since others may have come to need that. */
  async add(module: Module, runtime: Runtime): Promise<AsyncDisposable> {
    if (!isModule.test(module)) throw invalidOption('runtime.use', 'it takes a module: an object with a name.');
    const modules = withIncluded([module], this.#names());
    const early = modules.find(({ provider, store }) => provider || store);
    if (early) {
      throw invalidOption(
        'runtime.use',
        `module '${early.name}' gives a provider or a store, so give it to Runtime.start.`,
      );
    }
    const added = await this.start(modules, runtime);
    return { [Symbol.asyncDispose]: () => this.#stop(added.slice(-1)) };
  }

  findTools(where: string, tools: readonly (Tool | string)[]): readonly Tool[] {
    if (!tools.some(is.string.test)) return tools as Tool[];
    return tools.map((named) => {
      const tool = typeof named === 'string' ? this.#tools.get(named) : named;
      if (tool) return tool;
      const hint = hintFor(named as string, [...this.#tools.keys()], `modules' tools`);
      throw invalidOption(where, `'tools' names '${named}', which no module has. ${hint}`);
    });
  }

  prepare(settings: AgentSettings): readonly Addition[] {
    let additions = NO_ADDITIONS;
    for (const { name, owner } of this.#options) {
      const value = (settings as Record<string, unknown>)[name];
      if (value !== undefined && value !== false) additions = [...additions, additionOf(owner, name, value)];
    }
    return additions;
  }

  async resolveAgent(id: string): Promise<Resolved> {
    for (const { module } of this.#loaded) {
      const found = await module.resolveAgent?.(id);
      if (found) return found;
    }
    return undefined;
  }

  /** Every module gets its turn, whatever the others do. */
  async purge(agentId: string): Promise<void> {
    const purges = this.#loaded.map(async ({ module }) => {
      try {
        await module.purge?.(agentId);
      } catch (thrown) {
        throw asRookeryError(thrown, 'MODULE_FAILED', `Module '${module.name}' did not purge '${agentId}'`);
      }
    });
    await Promise.allSettled(purges);
    await Promise.all(purges);
    const folders = this.#dir ? await readdir(this.#dir).catch(() => []) : [];
    const absent = folders.find((name) => !name.startsWith('.') && !this.#names().includes(name));
    if (!absent) return;
    throw new RookeryError(
      'MODULE_FAILED',
      `Agent '${agentId}' was purged, but for what module '${absent}' may keep of it. Load that module and purge again, or delete its folder, modules/${absent}, from the workspace.`,
    );
  }

  announceClosing(): void {
    for (const { closing } of this.#loaded) closing.abort();
  }

  stop(): Promise<void> {
    return this.#stop(this.#loaded);
  }

  #names(): string[] {
    return this.#loaded.map(({ module }) => module.name);
  }

  #load(module: Module, runtime: Runtime): Loaded {
    const closing = new AbortController();
    const host: ModuleHost = {
      runtime,
      store: this.#workspace.store,
      dir: this.#dir && join(this.#dir, module.name),
      isEphemeral: this.#workspace.isEphemeral,
      closing: closing.signal,
      toolGroups: this.#toolGroups,
      shareLimits: this.#shareLimits,
      engines: (kind) => new Map(this.#loaded.flatMap(({ module }) => Object.entries(module.engines?.[kind] ?? {}))),
    };
    return { module, host, closing };
  }

  #index(loaded: readonly Loaded[]): void {
    const modules = loaded.map(({ module }) => module);
    this.#loaded = loaded;
    this.checks = agentChecks(modules);
    this.operations = new Map(modules.flatMap(({ operations = [] }) => operations.map((each) => [each.name, each])));
    this.#tools = new Map(modules.flatMap(({ tools = [] }) => tools.map((tool) => [tool.name, tool])));
    this.#options = loaded.flatMap((owner) =>
      Object.keys(owner.module.agentOptions ?? {}).map((name) => ({ name, owner })),
    );
  }

  async #stop(leaving: readonly Loaded[]): Promise<void> {
    for (const { closing } of leaving) closing.abort();
    for (const loaded of leaving.toReversed()) {
      const { module, started } = loaded;
      // The workspace stops the module that keeps its store.
      loaded.stopped ??= Promise.allSettled([started]).then(() =>
        started && !module.store ? stopModule(module) : undefined,
      );
      await loaded.stopped;
      this.#index(this.#loaded.filter((other) => other !== loaded));
    }
  }
}
