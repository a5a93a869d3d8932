import { randomUUID } from 'node:crypto';
import { asRookeryError, RookeryError, toErrorData } from '../../protocol/errors.js';
import { invalidOption } from '../../protocol/options.js';
import { decodeRecord } from '../../protocol/record.js';
import type { Agent } from '../../supervisor/agent.js';
import type { Approval } from '../../supervisor/approvals/approval.js';
import type { ModuleHost } from '../../supervisor/modules/module.js';
import type { Turn } from '../../supervisor/turn.js';
import type { TurnEvent } from '../../supervisor/turn-options.js';
import { leasesByStore } from '../../supervisor/workspace/leases.js';
import { decodeJob, type Job, lineOf } from '../job.js';
import type { Connection } from '../queue/connection.js';
import type { Result } from '../queue/messages.js';
import type { ApprovalRelay } from './approval-relay.js';
import { Broadcast } from './broadcast.js';
import { handedOver, type LineLease } from './lease.js';
import { OrderTaker } from './order-taker.js';

/** What a turn that comes back after its deadline is given, so that it can still return a stored outcome. */
const REPLAY_MS = 1000;

/** The first turn of a line, as the board hands it to a node. */
export interface Claim {
  line: string;
  ref: string;
  job: string;
  attempt: number;
  /** Until its deadline, if it has one. */
  leftMs: number | null;
  orders: string[];
}

/** What a delivery has of its node. */
export interface Site {
  host: ModuleHost;
  connection: Connection;
  approvals: ApprovalRelay;
}

/** One attempt at one turn, on this node's runtime. */
export class Delivery {
  readonly claim: Claim;
  readonly lease: LineLease;
  /** The session that a turn with `session: false` was given in the store, to be deleted once the turn has ended. */
  scratch: [agent: string, session: string] | undefined;
  readonly #site: Site;
  readonly #broadcast: Broadcast;
  readonly #orders: OrderTaker;
  #turn: Turn | undefined;

  constructor(site: Site, lease: LineLease, claim: Claim) {
    this.claim = claim;
    this.lease = lease;
    this.#site = site;
    this.#broadcast = new Broadcast(site.connection, claim.ref, claim.attempt);
    this.#orders = new OrderTaker(site.connection, claim, lease.token);
  }

  /** Never rejects. */
  async run(): Promise<Result> {
    let result: Result;
    try {
      const job = decodeJob(this.claim.job);
      if (lineOf(job) !== this.claim.line) throw invalidOption('The job', `it is in another session's line.`);
      result = await this.#runJob(job);
    } catch (thrown) {
      const error = asRookeryError(thrown, 'INTERNAL', 'The node could not run the turn');
      result = { error: toErrorData(error), usage: error.usage };
    }
    await this.#orders.end();
    return { ...result, end: await this.#broadcast.end() };
  }

  takeOrders(): void {
    this.#orders.fetch();
  }

  /** Stops the turn. With the lease lost, nothing of that reaches the store. */
  abandon(): void {
    this.lease.isLost = true;
    this.#turn?.cancel();
  }

  async #runJob(job: Job): Promise<Result> {
    const { runtime, store } = this.#site.host;
    if (job.agent === undefined) {
      await using agent = runtime.agent({ id: `job-${randomUUID()}`, systemPrompt: job.systemPrompt });
      return await this.#runTurn(agent, job, false);
    }
    const agent = await runtime.loadAgent(job.agent);
    // Only the store can tell another node that a `write` call has begun.
    const { access, peers } = agent.describe();
    // A message that a peer got twice could make it write twice.
    if (!job.isStored && access === 'readonly' && peers.length === 0) return this.#runTurn(agent, job, false);

    const leases = leasesByStore.get(store);
    if (!leases) {
      throw invalidOption(
        `Agent '${agent.id}'`,
        `this turn needs a store that all nodes share. Start its node with --store, or on Workspace.stateless().`,
      );
    }
    if (!job.isStored) this.scratch = [agent.id, job.sessionId];
    const release = leases.hold(agent.id, job.sessionId, { check: (records) => this.#checkCommit(records) });
    return this.#runTurn(agent, job, true).finally(release);
  }

  async #runTurn(agent: Agent, { id, sessionId, content, options }: Job, isStored: boolean): Promise<Result> {
    if (this.lease.isLost) throw handedOver();
    const turn = agent.turn(content, {
      ...options,
      // The queue has waited out the lease of any node that had the turn before.
      ...(isStored ? { id, session: sessionId, takeOver: this.claim.attempt > 1 } : { session: false }),
      timeoutMs: this.#timeoutMs(),
    });
    this.#turn = turn;
    // A turn that is not stored has other ids on the runtime than it has for its client.
    const renamed = <Named extends Approval>(approval: Named): Named => ({ ...approval, turnId: id, sessionId });
    using _watch = this.#site.approvals.watch(agent.id, turn, {
      ref: this.claim.ref,
      token: this.lease.token,
      renamed,
    });
    let relayed: Promise<void> | undefined;
    this.#orders.start(agent, turn, (client) => {
      this.#broadcast.addReader(client);
      relayed ??= this.#relay(turn, (event) => (event.type === 'approval' ? renamed(event) : event));
    });
    const outcome = await turn.outcome.finally(() => relayed);
    return { outcome: { ...outcome, sessionId } };
  }

  /** Until it is read, a turn keeps its events for itself. */
  async #relay(turn: Turn, rename: (event: TurnEvent) => TurnEvent): Promise<void> {
    try {
      for await (const event of turn) if (event.type !== 'done') this.#broadcast.push(rename(event));
    } catch {
      // The same error is the turn's outcome.
    }
  }

  #timeoutMs(): number | undefined {
    const { leftMs, attempt } = this.claim;
    if (leftMs === null) return undefined;
    if (attempt > 1) return Math.max(leftMs, REPLAY_MS);
    if (leftMs > 0) return leftMs;
    throw new RookeryError('TIMEOUT', `The turn spent all of its 'timeoutMs' in the queue. Add nodes, or raise that.`);
  }

  /** A turn that a closing runtime cuts short has not failed: it is left as it is, for another node. */
  async #checkCommit(records: readonly string[]): Promise<void> {
    const ending = this.#site.host.closing.aborted ? decodeRecord(records.at(-1) as string).ending : undefined;
    if (ending && 'error' in ending && ending.error.code === 'RUNTIME_CLOSED') throw handedOver();
    await this.lease.check();
  }
}
