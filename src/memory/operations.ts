import { NEXT } from '../operations/paging.js';
import type { JsonSchema } from '../protocol/model.js';
import { is, nested, objectSchema, required } from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import type { Effect } from '../protocol/tool.js';
import { type Operation, operation } from '../supervisor/modules/operation.js';
import { type MemoryApi, PARAM_RULES } from './api.js';
import type { Memory } from './memories.js';

const isMemory = nested<Memory>('A memory', {
  id: required(is.string),
  text: required(is.string),
  createdAt: required(is.integer(0)),
  shared: is.string,
  agent: is.string,
});
const memories = required(is.arrayOf(isMemory));

const TABLE: Record<keyof MemoryApi, { description: string; effect: Effect; output: JsonSchema }> = {
  remember: {
    description: `Saves a memory, as an agent's own or in a shared namespace. A repeat changes nothing.`,
    effect: 'write',
    output: isMemory.schema,
  },
  recall: {
    description: `Searches an agent's own memories, a shared namespace or both. The best match is first.`,
    effect: 'read',
    output: objectSchema({ memories }),
  },
  list: {
    description: `Lists an agent's own memories, or those of a shared namespace, by id.`,
    effect: 'read',
    output: objectSchema({ memories, next: NEXT }),
  },
  forget: {
    description: 'Erases one memory.',
    effect: 'write',
    output: objectSchema({ forgotten: required(is.boolean) }),
  },
};

export function memoryOperations(api: MemoryApi): Operation[] {
  return (Object.keys(TABLE) as (keyof MemoryApi)[]).map((verb) => {
    const name = `memory.${verb}`;
    const input = schemaOf<object>(name, PARAM_RULES[verb]);
    return operation({ name, ...TABLE[verb], input, handle: (params) => api[verb](params as never) });
  });
}
