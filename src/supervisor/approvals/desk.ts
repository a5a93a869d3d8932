import { randomUUID } from 'node:crypto';
import { nestsTooDeeply } from '../../protocol/options.js';
import { warn } from '../../protocol/warn.js';
import type { EventBus } from '../event-bus.js';
import type { AgentRecord } from '../registry.js';
import type { Tool } from '../tools/tool.js';
import type { ToolRun } from '../tools/tool-run.js';
import { type Approval, DECISIONS, DENIALS, type Decider, type Decision, type OnApproval } from './approval.js';
import { audit } from './audit.js';

interface Parked {
  /** What an approval of `always` covers. Another tool may have the same name. */
  tool: Tool;
  key: string;
  describe(): Approval;
  /** Resolves once the decision is in the audit record. */
  settle(decision: Decision, by: Decider): Promise<void>;
}

/** One input that was too deep to write as JSON would break every list of approvals that it is in. */
const MOST_LEVELS = 64;

/** The calls that wait for a decision. They are kept by agent instance, so nothing reaches a later agent with its id. */
export class ApprovalDesk {
  readonly #events: EventBus;
  readonly #parked = new Map<AgentRecord, Map<string, Parked>>();
  readonly #alwaysApproved = new WeakMap<AgentRecord, WeakMap<Tool, Set<string>>>();
  #isClosed = false;

  constructor(events: EventBus) {
    this.#events = events;
  }

  /** Resolves to why the call may not run, or to nothing if it may. The turn holds no slot meanwhile. */
  async seek(run: ToolRun, tool: Tool, key: string): Promise<string | undefined> {
    const { job, call, signal } = run;
    const { principal } = job;
    const { agent } = principal;
    if (this.#alwaysApproved.get(agent)?.get(tool)?.has(key)) return undefined;
    if (nestsTooDeeply(JSON.parse(call.arguments), MOST_LEVELS)) {
      return `the call needs approval, and was not run: its input is nested over ${MOST_LEVELS} deep, which nobody could review.`;
    }

    const id = randomUUID();
    const { approvalTimeoutMs } = principal.request.options.access ?? job.settings.access;
    const expiresAt = Date.now() + approvalTimeoutMs;
    const outcome = Promise.withResolvers<string | undefined>();
    const parked: Parked = {
      tool,
      key,
      describe: () => ({
        id,
        agentId: agent.id,
        tool: call.name,
        input: JSON.parse(call.arguments),
        sessionId: principal.sessionId,
        turnId: principal.id,
        toolCallId: call.id,
        expiresAt,
      }),
      settle: (decision, by) => {
        this.#forget(agent, id);
        clearTimeout(timer);
        signal.removeEventListener('abort', onAbort);
        const audited = audit(job, call, { type: 'decision', approvalId: id, decision, by });
        audited.then(() => outcome.resolve(decision === 'deny' ? DENIALS[by] : undefined), outcome.reject);
        this.#events.emit('approval-decided', { ...parked.describe(), decision, by });
        return audited;
      },
    };
    const onAbort = (): void => void parked.settle('deny', 'turn-ended');
    const timer = setTimeout(() => parked.settle('deny', 'timeout'), approvalTimeoutMs);
    signal.addEventListener('abort', onAbort);
    this.#parked.getOrInsert(agent, new Map()).set(id, parked);

    if (this.#isClosed) void parked.settle('deny', 'close');
    else {
      principal.emit({ type: 'approval', ...parked.describe() });
      this.#events.emit('approval-requested', parked.describe());
      if (job.settings.onApproval) void this.#consult(job.settings.onApproval, agent, parked.describe());
    }
    return job.parkedFor(outcome.promise);
  }

  pending(agent: AgentRecord): Approval[] {
    return Array.from(this.#parked.get(agent)?.values() ?? [], (parked) => parked.describe());
  }

  *allPending(): IterableIterator<Approval> {
    for (const ofAgent of this.#parked.values()) for (const parked of ofAgent.values()) yield parked.describe();
  }

  /** Undefined if no such call waits. */
  decide(agent: AgentRecord, id: string, decision: Decision): Promise<void> | undefined {
    const ofAgent = this.#parked.get(agent);
    const parked = ofAgent?.get(id);
    if (!ofAgent || !parked) return undefined;
    const decided = parked.settle(decision, 'host');
    if (decision === 'always') {
      const { tool, key } = parked;
      this.#alwaysApproved.getOrInsert(agent, new WeakMap()).getOrInsert(tool, new Set()).add(key);
      for (const other of ofAgent.values())
        if (other.tool === tool && other.key === key) void other.settle('approve', 'host');
    }
    return decided;
  }

  /** Denies what waits, and all that would. */
  close(): void {
    this.#isClosed = true;
    for (const ofAgent of this.#parked.values())
      for (const parked of ofAgent.values()) void parked.settle('deny', 'close');
  }

  async #consult(onApproval: OnApproval, agent: AgentRecord, approval: Approval): Promise<void> {
    const { id } = approval;
    let decision: Decision | undefined;
    try {
      decision = await onApproval(approval);
      if (decision !== undefined && !DECISIONS.includes(decision))
        throw new Error(`it must give ${DECISIONS.join(', ')} or nothing`);
    } catch (thrown) {
      warn('onApproval failed, so the call is denied', thrown);
      decision = 'deny';
    }
    if (decision) void this.decide(agent, id, decision);
  }

  #forget(agent: AgentRecord, id: string): void {
    const ofAgent = this.#parked.get(agent);
    if (ofAgent?.delete(id) && ofAgent.size === 0) this.#parked.delete(agent);
  }
}
