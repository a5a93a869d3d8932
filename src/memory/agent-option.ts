import { LRUCache } from 'lru-cache';
import { about, either, invalidOption, is, nested, rule } from '../protocol/options.js';
import type { AgentOption, Equip } from '../supervisor/modules/module.js';
import type { Memories } from './memories.js';
import { isSharedName, MEMORY_LIMITS } from './rules.js';
import { equipWith } from './tools.js';

export interface AgentMemory {
  /** Default: the module's `engine`. */
  engine?: string | undefined;
  /** The shared namespaces that it may use, beside its own. `write` includes `read`. */
  shared?: Readonly<Record<string, 'read' | 'write'>> | undefined;
}

const isGrantMap = is.mapOf(is.oneOf('read', 'write'));

function hasGoodNames(grants: unknown): boolean {
  const names = Object.keys(grants as object);
  return names.length <= MEMORY_LIMITS.sharedNamespaces && names.every(isSharedName.test);
}

const isAgentMemory = either(
  is.boolean,
  nested<AgentMemory>(`The agent's memory`, {
    engine: about('The engine that keeps its memories.', is.text),
    shared: rule(
      `${isGrantMap.expected}, with at most ${MEMORY_LIMITS.sharedNamespaces} names of ${isSharedName.expected}`,
      (grants) => isGrantMap.test(grants) && hasGoodNames(grants),
      { description: 'The shared namespaces that it may use.', ...isGrantMap.schema },
    ),
  }),
);

export function memoryOption(running: () => Memories): AgentOption {
  /** Agents with the same settings share their tools. */
  const equips = new LRUCache<string, Equip>({ max: 1000 });
  return {
    domain: 'memory',
    schema: about('Gives it the tools remember, recall and forget.', isAgentMemory).schema,
    prepare(value) {
      if (!isAgentMemory.test(value)) throw invalidOption('The agent', `'memory' must be ${isAgentMemory.expected}.`);
      const memories = running();
      const { engine = memories.defaultEngine, shared = {} } = value === true ? {} : (value as AgentMemory);
      memories.engine(engine, `The agent's memory`);
      const key = JSON.stringify([engine, shared]);
      const equip = equips.get(key) ?? equipWith(running, engine, shared);
      equips.set(key, equip);
      return equip;
    },
  };
}
