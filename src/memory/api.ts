import { firstPage, pagingRules } from '../operations/paging.js';
import { RookeryError } from '../protocol/errors.js';
import { isAgentId } from '../protocol/ids.js';
import { about, invalidOption, is, optionChecker, type Rules } from '../protocol/options.js';
import type { AgentMemory } from './agent-option.js';
import type { Memories, Memory } from './memories.js';
import { isSharedName, MEMORY_LIMITS, PARAMS } from './rules.js';

/** Which memories a call is about. It needs `agent`, `shared` or both. */
export interface MemoryScope {
  agent?: string | undefined;
  shared?: string | undefined;
  /** Default: the agent's engine, or else the module's. */
  engine?: string | undefined;
}

export interface MemoryParams {
  remember: MemoryScope & { text: string };
  recall: MemoryScope & { query: string; limit?: number | undefined };
  list: MemoryScope & { after?: string | undefined; limit?: number | undefined };
  forget: MemoryScope & { id: string };
}

/** The host's calls, which no grant limits. Each is also the operation of its name. */
export interface MemoryApi {
  /** With both `agent` and `shared`, it goes to the shared namespace as that agent's. */
  remember(params: MemoryParams['remember']): Promise<Memory>;
  /** Best first. With both `agent` and `shared`, it searches both. */
  recall(params: MemoryParams['recall']): Promise<{ memories: Memory[] }>;
  /** In order of id. Pass `next` as `after`. */
  list(params: MemoryParams['list']): Promise<{ memories: Memory[]; next?: string }>;
  forget(params: MemoryParams['forget']): Promise<{ forgotten: boolean }>;
}

const DEFAULT_PAGE = 100;

const SCOPE: Rules<MemoryScope> = {
  agent: about('The agent whose own memory it is.', isAgentId),
  shared: about('A shared namespace.', isSharedName),
  engine: about(`The engine. Default: the agent's, or else the module's.`, is.text),
};

/** @internal */
export const PARAM_RULES: { [Verb in keyof MemoryParams]: Rules<MemoryParams[Verb]> } = {
  remember: { ...SCOPE, text: PARAMS.text },
  recall: { ...SCOPE, query: PARAMS.query, limit: PARAMS.limit },
  list: {
    ...SCOPE,
    ...pagingRules(DEFAULT_PAGE, MEMORY_LIMITS.page),
  },
  forget: { ...SCOPE, id: PARAMS.id },
};

async function engineOf(memories: Memories, agentId: string | undefined): Promise<string> {
  if (agentId === undefined || memories.engineNames.length === 1) return memories.defaultEngine;
  const { runtime } = memories.host;
  const agent =
    runtime.getAgent(agentId) ??
    (await runtime.loadAgent(agentId).catch((thrown) => {
      if (!(thrown instanceof RookeryError && thrown.code === 'AGENT_NOT_FOUND')) throw thrown;
    }));
  return (agent?.moduleOption('memory') as AgentMemory | undefined)?.engine ?? memories.defaultEngine;
}

/** @internal */
export function memoryApi(running: () => Memories): MemoryApi {
  function method<Verb extends keyof MemoryParams, Result>(
    verb: Verb,
    run: (memories: Memories, params: MemoryParams[Verb] & { engine: string }) => Promise<Result>,
  ): (params: MemoryParams[Verb]) => Promise<Result> {
    const where = `memory.${verb}`;
    const check = optionChecker<MemoryParams[Verb]>(where, PARAM_RULES[verb]);
    return async (params) => {
      check(params);
      if (!params.agent && !params.shared) throw invalidOption(where, `'agent' or 'shared' is required.`);
      const memories = running();
      return run(memories, { ...params, engine: params.engine ?? (await engineOf(memories, params.agent)) });
    };
  }

  return {
    remember: method('remember', (memories, params) => memories.remember(params, params.text)),
    recall: method('recall', async (memories, { shared, query, limit, ...place }) => ({
      memories: await memories.recall({ ...place, shared: shared ? [shared] : [] }, query, limit),
    })),
    list: method('list', async (memories, { after, limit = DEFAULT_PAGE, ...place }) => {
      const found = await memories.list(place, { after, limit: limit + 1 });
      const { items, next } = firstPage(found, limit, ({ id }) => id);
      return { memories: items, ...(next !== undefined && { next }) };
    }),
    forget: method('forget', async (memories, params) => ({ forgotten: await memories.forget(params, params.id) })),
  };
}
