import { lowerTier } from '../../access/access.js';
import { RookeryError } from '../../protocol/errors.js';
import { invalidOption } from '../../protocol/options.js';
import { noUsage } from '../../protocol/usage.js';
import type { MessageInput } from '../content.js';
import { TurnJob } from '../mail/turn-job.js';
import { toTurnRequest } from '../mail/turn-request.js';
import { AgentRecord, agentRemoved } from '../registry.js';
import type { ToolRun } from '../tools/tool-run.js';
import type { Outcome, TurnOptions } from '../turn-options.js';

/** Sends a peer a message, in the session that it keeps for this sender, and waits for the answer. */
export async function askPeer(run: ToolRun, id: string, message: MessageInput): Promise<Outcome> {
  const peer = await findPeer(run, id);
  return waitFor(
    run,
    follower(run.job, peer, message, { session: `agent:${run.job.agent.id}`, signal: run.lifetime }, run.job),
  );
}

export async function tellPeer(run: ToolRun, id: string, message: MessageInput): Promise<void> {
  const peer = await findPeer(run, id);
  run.job.fleet.checkOpen();
  const told = follower(run.job, peer, message, { session: `agent:${run.job.agent.id}` }, undefined);
  told.isTold = true;
  told.post();
}

/** Runs one turn of a sub-agent. It has a mailbox of its own, so its parent's `concurrency` cannot hold it up. */
export async function delegate(run: ToolRun, id: string, message: MessageInput): Promise<Outcome> {
  const { job, lifetime: signal } = run;
  const subagents = job.settings.outfit?.subagents;
  const subagent = subagents?.get(id);
  if (!subagent)
    throw invalidOption(
      'delegate',
      `there is no such sub-agent. They are: ${[...(subagents?.keys() ?? [])].join(', ')}.`,
    );
  const record = new AgentRecord(job.agent.id, subagent.settings);
  record.holder = job.fleet.holderOf(job.agent);
  const delegated = follower(
    job,
    record,
    message,
    { session: false, signal, context: job.request.options.context },
    job,
    id,
  );
  const { promise } = delegated.outcome;
  const count = ({ usage = noUsage() }: Outcome | RookeryError): void => job.addDelegatedUsage(usage);
  promise.then(count, count);
  return waitFor(run, delegated);
}

async function findPeer({ job, lifetime }: ToolRun, id: string): Promise<AgentRecord> {
  const { outfit } = job.settings;
  if (!outfit?.domains.includes('agents') || !outfit.options.peers?.includes(id)) {
    throw invalidOption(
      `Agent '${job.agent.id}'`,
      `it may message only its 'peers', and ${JSON.stringify(id)} is not one of them.`,
    );
  }
  const { registry, loader } = job.fleet;
  if (!registry.get(id)) await loader.load(id);
  lifetime.throwIfAborted();
  const peer = registry.get(id);
  if (!peer) throw agentRemoved(id);
  return peer;
}

function follower(
  sender: TurnJob,
  agent: AgentRecord,
  message: MessageInput,
  options: TurnOptions,
  waiter: TurnJob | undefined,
  subagent?: string,
): TurnJob {
  const { fleet, lineage, request } = sender;
  if (agent.isRemoved) throw agentRemoved(agent.id);
  const hops = (lineage?.hops ?? 0) + 1;
  if (hops > fleet.maxHops) {
    throw new RookeryError(
      'HOP_LIMIT',
      `This chain of messages has reached its limit of ${fleet.maxHops} hops ('maxHops'), so no more can be sent.`,
    );
  }
  const ownTier = request.options.access?.tier;
  return new TurnJob(fleet, agent, toTurnRequest(agent.settings, message, { ...options, origin: 'agent' }), {
    sender: sender.agent.id,
    hops,
    ledgers: lineage && !subagent ? lineage.ledgers : sender.ledgers,
    highestTier: ownTier ? lowerTier(ownTier, lineage?.highestTier) : lineage?.highestTier,
    waiter,
    subagent,
  });
}

async function waitFor({ job }: ToolRun, awaited: TurnJob): Promise<Outcome> {
  const { waits } = job.fleet;
  waits.add(job, awaited);
  try {
    if (waits.closesCycle(awaited)) {
      throw new RookeryError(
        'ASK_CYCLE',
        `Asking '${awaited.agent.id}' would close a cycle of agents that wait for each other. Answer without it.`,
      );
    }
    awaited.post();
    return await job.parkedFor(awaited.outcome.promise);
  } finally {
    waits.delete(job, awaited);
  }
}
