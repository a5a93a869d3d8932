import { RookeryError } from '../../protocol/errors.js';
import { invalidOption } from '../../protocol/options.js';
import { type Approval, DECISIONS, type Decision } from '../../supervisor/approvals/approval.js';
import type { PostedApproval } from '../queue/messages.js';
import { coded } from '../queue/redis.js';
import { askNode } from './orders.js';
import type { Tracker } from './tracker.js';

/** The calls of an agent's cluster turns that wait for a decision, on whichever node. */
export class ClusterApprovals {
  readonly #tracker: Tracker;
  readonly #agent: string;
  readonly #key: string;

  /** @internal */
  constructor(tracker: Tracker, agent: string) {
    this.#tracker = tracker;
    this.#agent = agent;
    this.#key = tracker.connection.key(`approvals:${agent}`);
  }

  /** Oldest first. */
  async pending(): Promise<Approval[]> {
    const texts = await this.#tracker.whileOpen(() => coded(this.#tracker.connection.redis.hvals(this.#key)));
    return texts
      .map((text): PostedApproval => JSON.parse(text))
      .sort((a, b) => a.postedAt - b.postedAt)
      .map(({ approval }) => approval);
  }

  /** Resolves once the decision is in the audit record. Each approval is decided once. */
  async decide(id: string, decision: Decision): Promise<void> {
    if (!DECISIONS.includes(decision)) {
      throw invalidOption('approvals.decide', `the decision must be 'approve', 'always' or 'deny'.`);
    }
    const { connection } = this.#tracker;
    const isDecided = await this.#tracker.whileOpen(async () => {
      const text = await coded(connection.redis.hget(this.#key, id));
      if (!text) return false;
      const { ref }: PostedApproval = JSON.parse(text);
      return askNode(connection, ref, { type: 'decide', approvalId: id, decision });
    });
    if (isDecided) return;
    throw new RookeryError(
      'APPROVAL_NOT_FOUND',
      `No such call of agent '${this.#agent}' waits. It may have been decided, or have expired.`,
    );
  }
}
