import { RookeryError } from '../../protocol/errors.js';
import { invalidOption } from '../../protocol/options.js';
import { allPages, type ListOptions } from '../../protocol/paging.js';
import type { Fleet } from '../fleet.js';
import { type AgentRecord, agentRemoved } from '../registry.js';
import { type Approval, DECISIONS, type Decision } from './approval.js';
import { AUDIT_COLLECTION, type AuditEntry } from './audit.js';

/** An agent's calls that wait for a decision, its sub-agents' included. */
export class Approvals {
  readonly #fleet: Fleet;
  readonly #agent: AgentRecord;

  /** @internal */
  constructor(fleet: Fleet, agent: AgentRecord) {
    this.#fleet = fleet;
    this.#agent = agent;
  }

  /** Oldest first. */
  pending(): Approval[] {
    return this.#fleet.approvals.pending(this.#agent);
  }

  /** Resolves once the decision is in the audit record. Each approval is decided once. */
  async decide(id: string, decision: Decision): Promise<void> {
    if (this.#agent.isRemoved) throw agentRemoved(this.#agent.id);
    if (!DECISIONS.includes(decision))
      throw invalidOption('approvals.decide', `the decision must be 'approve', 'always' or 'deny'.`);
    const decided = this.#fleet.approvals.decide(this.#agent, id, decision);
    if (decided) return decided;
    throw new RookeryError(
      'APPROVAL_NOT_FOUND',
      `No such call of agent '${this.#agent.id}' waits. It may have been decided, or have expired.`,
    );
  }

  /** Its decisions and `write` calls, oldest first. They last until the agent is purged. */
  audit(options: ListOptions = {}): Promise<AuditEntry[]> {
    return allPages(options, async (page) => {
      const records = await this.#fleet.storeFor(this.#agent).listRecords(this.#agent.id, AUDIT_COLLECTION, page);
      return records.map(({ value }): AuditEntry => JSON.parse(value));
    });
  }
}
