import { type Agent, type Operation, operation, type Runtime } from '../index.js';
import { about, is, objectSchema } from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import { type AgentChoices, type AgentSpec, CHOICE_RULES } from './agent-spec.js';
import { NEXT, type Paging } from './paging.js';
import type { Roster } from './roster.js';
import {
  AGENT,
  AGENT_INFO,
  AGENT_SUMMARY,
  type AgentSummary,
  count,
  listOf,
  PAGING,
  pageOf,
  yesOrNo,
} from './shapes.js';

const byId = (a: Agent, b: Agent): number => (a.id < b.id ? -1 : 1);

/** One pass that keeps only about a page, so that a fleet of any size needs no index and no sort. */
function firstMatches(
  runtime: Runtime,
  search: string,
  after: string,
  limit: number,
): { agents: Agent[]; total: number } {
  let agents: Agent[] = [];
  let before: string | undefined;
  let total = 0;
  for (const agent of runtime.agents()) {
    const { id } = agent;
    if (!id.includes(search)) continue;
    total++;
    if (id <= after || (before !== undefined && id > before) || agents.push(agent) < limit * 2) continue;
    agents = agents.sort(byId).slice(0, limit);
    before = agents.at(-1)?.id;
  }
  return { agents: agents.sort(byId).slice(0, limit), total };
}

function summaryOf(agent: Agent): AgentSummary {
  const { id, provider, model, access, activeTurns, queuedTurns } = agent.describe();
  return { id, provider, model, access, activeTurns, queuedTurns };
}

export function agentOperations(roster: () => Roster): Operation[] {
  return [
    operation({
      name: 'agent.create',
      description: 'Make an agent, which is stored and so outlasts a restart.',
      effect: 'write',
      input: schemaOf<AgentSpec & { id: string }>('agent.create', {
        id: AGENT,
        template: about(`The operator's settings to start from. Default: those called 'default'.`, is.text),
        ...CHOICE_RULES,
      }),
      output: AGENT_INFO,
      handle: async ({ id, ...spec }) => (await roster().create(id, spec)).describe(),
    }),
    operation({
      name: 'agent.get',
      description: 'Describe an agent.',
      effect: 'read',
      input: schemaOf<{ id: string }>('agent.get', { id: AGENT }),
      output: AGENT_INFO,
      handle: async ({ id }) => (await roster().find(id)).describe(),
    }),
    operation({
      name: 'agent.list',
      description: 'List the registered agents, by id.',
      effect: 'read',
      input: schemaOf<Paging & { search?: string }>('agent.list', {
        search: about('Only agents whose id has this in it.', is.string),
        ...PAGING,
      }),
      output: objectSchema({
        agents: listOf(AGENT_SUMMARY),
        total: about('How many match, on all pages.', count),
        next: NEXT,
      }),
      async handle({ search = '', ...paging }, { runtime }) {
        let total = 0;
        const { items, next } = await pageOf(paging, ({ after = '', limit }) => {
          const found = firstMatches(runtime, search.trim().toLowerCase(), after, limit);
          total = found.total;
          return found.agents;
        });
        return { agents: items.map(summaryOf), total, next };
      },
    }),
    operation({
      name: 'agent.update',
      description: 'Change an agent that agent.create made, from its next turn.',
      effect: 'write',
      input: schemaOf<AgentChoices & { id: string }>('agent.update', { id: AGENT, ...CHOICE_RULES }),
      output: AGENT_INFO,
      handle: async ({ id, ...choices }) => (await roster().update(id, choices)).describe(),
    }),
    operation({
      name: 'agent.remove',
      description: 'Remove an agent, and fail its turns. One that the operator declared is back after a restart.',
      effect: 'write',
      input: schemaOf<{ id: string; purge?: boolean }>('agent.remove', {
        id: AGENT,
        purge: about('Also erase its sessions and all else that is kept of it.', is.boolean),
      }),
      output: objectSchema({ removed: about('Whether there was such an agent.', yesOrNo) }),
      handle: async ({ id, purge = false }) => ({ removed: await roster().remove(id, purge) }),
    }),
  ];
}
