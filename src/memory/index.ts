import { about, invalidOption, is, nested, optionChecker, type Rule } from '../protocol/options.js';
import type { Module } from '../supervisor/modules/module.js';
import { type AgentMemory, memoryOption } from './agent-option.js';
import { type MemoryApi, memoryApi } from './api.js';
import { isEngine, type MemoryEngine, memoryStopped } from './engine.js';
import { EMBEDDED, Memories } from './memories.js';
import { memoryOperations } from './operations.js';

export type { AgentMemory } from './agent-option.js';
export type { MemoryApi, MemoryParams, MemoryScope } from './api.js';
export type { MemoryEngine, StoredMemory } from './engine.js';
export type { Memory } from './memories.js';

declare module '../supervisor/modules/module.js' {
  interface ModuleOptions {
    /** Gives the agent the tools `remember`, `recall` and `forget`. */
    memory?: boolean | AgentMemory | undefined;
  }
}

export interface MemoryOptions {
  /** The host's own engines, by name. */
  engines?: Readonly<Record<string, MemoryEngine>> | undefined;
  /** The engine of agents that name none. Default: `embedded`. */
  engine?: string | undefined;
}

export interface MemoryModule extends Module, MemoryApi {
  readonly engines: { readonly memory: { readonly embedded: MemoryEngine } & Readonly<Record<string, MemoryEngine>> };
}

const isEngineName = about(`The engine of agents that name none. Default: ${EMBEDDED}.`, is.text);
const checkOptions = optionChecker<MemoryOptions>('memory', { engines: is.mapOf(isEngine), engine: isEngineName });

/** Long-term memory for agents. Its methods work while a runtime has it, and only one can at a time. */
export function memory(options: MemoryOptions = {}): MemoryModule {
  checkOptions(options);
  const { engines = {}, engine } = options;
  if (EMBEDDED in engines)
    throw invalidOption('memory', `'engines' has '${EMBEDDED}', which is the built-in one's name.`);

  let current: Memories | undefined;
  function running(): Memories {
    if (current) return current;
    throw memoryStopped();
  }

  const api = memoryApi(running);
  const embedded: MemoryEngine = {
    remember: async (...args) => running().embedded.remember(...args),
    recall: async (...args) => running().embedded.recall(...args),
    list: async (...args) => running().embedded.list(...args),
    forget: async (...args) => running().embedded.forget(...args),
    purge: async (...args) => running().embedded.purge(...args),
  };
  const module: Module & Pick<MemoryModule, 'engines'> = {
    name: 'memory',
    engines: { memory: { embedded, ...engines } },
    agentOptions: { memory: memoryOption(running) },
    operations: memoryOperations(api),
    start(host) {
      if (current) throw invalidOption('memory', 'this module is running on another runtime. Call memory() for each.');
      current = new Memories(host, engine);
      for (const name of [current.defaultEngine, ...current.engineNames]) current.engine(name);
    },
    purge: (agentId) => running().purge(agentId),
    async stop() {
      // A runtime that was refused stops it too.
      if (!current?.host.closing.aborted) return;
      await current.close();
      current = undefined;
    },
  };
  // The runtime refuses a module with keys that it does not know, and it does not see these.
  const methods = Object.entries(api).map(([verb, value]) => [verb, { value }]);
  return Object.defineProperties(module, Object.fromEntries(methods)) as MemoryModule;
}

/** @internal */
export const declaration: Rule = nested<Pick<MemoryOptions, 'engine'>>('memory', { engine: isEngineName });

/** For the `memory` section of `rookery.yaml`. */
export default function fromConfig(declared: Pick<MemoryOptions, 'engine'>): Module {
  return memory(declared);
}
