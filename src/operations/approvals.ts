import { type Decision, type Operation, operation } from '../index.js';
import { isAgentId } from '../protocol/ids.js';
import { about, is, objectSchema, required } from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import { DECISIONS } from '../supervisor/approvals/approval.js';
import { NEXT, type Paging } from './paging.js';
import type { Roster } from './roster.js';
import { AGENT, APPROVAL, count, DEFAULT_PAGE, listOf, PAGING, pageOf } from './shapes.js';

const DECISION = required(about(`'always' also covers the agent's later calls of the tool.`, is.oneOf(...DECISIONS)));

export function approvalOperations(roster: () => Roster): Operation[] {
  return [
    operation({
      name: 'approval.list',
      description: 'List the calls that wait for a decision, those that expire soonest first.',
      effect: 'read',
      input: schemaOf<{ agent?: string; limit?: number }>('approval.list', {
        agent: about(`Only this agent's.`, isAgentId),
        limit: PAGING.limit,
      }),
      output: objectSchema({ approvals: listOf(APPROVAL), total: count }),
      async handle({ agent, limit = DEFAULT_PAGE }, { runtime }) {
        const pending = agent ? (await roster().find(agent)).approvals.pending() : runtime.pendingApprovals();
        return { approvals: pending.sort((a, b) => a.expiresAt - b.expiresAt).slice(0, limit), total: pending.length };
      },
    }),
    operation({
      name: 'approval.decide',
      description: 'Approve or deny a call that waits.',
      effect: 'write',
      input: schemaOf<{ agent: string; id: string; decision: Decision }>('approval.decide', {
        agent: AGENT,
        id: required(about(`The approval's id.`, is.text)),
        decision: DECISION,
      }),
      output: objectSchema({ decision: DECISION }),
      async handle({ agent, id, decision }) {
        await (await roster().find(agent)).approvals.decide(id, decision);
        return { decision };
      },
    }),
    operation({
      name: 'approval.audit',
      description: `Read an agent's record of decisions and write calls, oldest first.`,
      effect: 'read',
      input: schemaOf<Paging & { agent: string }>('approval.audit', { agent: AGENT, ...PAGING }),
      output: objectSchema({ entries: required(is.arrayOf(is.object)), next: NEXT }),
      async handle({ agent, ...paging }) {
        const { approvals } = await roster().find(agent);
        const { items, next } = await pageOf(paging, (page) => approvals.audit(page));
        return { entries: items, next };
      },
    }),
  ];
}
