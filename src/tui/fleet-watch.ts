import type { Approval, Runtime, RuntimeEvents, Stats, TurnEnded, TurnInfo } from '../index.js';
import { sessionKey } from './conversation.js';
import { inline } from './text.js';

const SAMPLE_MS = 1000;
const MOST_SAMPLES = 300;
/** Of each kind: waiting, running and ended. */
const MOST_LISTED = 100;

/** One turn, as the fleet's list shows it. */
export interface Activity extends Pick<TurnInfo, 'agentId' | 'sessionId' | 'turnId'> {
  state: 'waiting' | 'running' | 'ok' | 'failed';
  /** When it came to that state. */
  since: number;
  /** The tool that waits, the turn's origin, or its error. */
  detail: string;
}

interface Waiting {
  approval: Approval;
  since: number;
}

/** Follows a runtime's events. Each costs a fixed amount of work, and nothing here grows with the number of agents. */
export class FleetWatch implements Disposable {
  /** Turns that ended in each second, oldest first. */
  readonly rates: number[] = [];
  approvalCount = 0;
  readonly #runtime: Runtime;
  /** By session, then by id. */
  readonly #approvals = new Map<string, Map<string, Waiting>>();
  readonly #running = new Map<string, Activity>();
  readonly #ended: Activity[] = [];
  readonly #subscriptions: (() => void)[] = [];
  readonly #changed: () => void;

  constructor(runtime: Runtime, changed: () => void, onTurnEnded: (turn: TurnEnded) => void) {
    this.#runtime = runtime;
    this.#changed = changed;
    for (const approval of runtime.pendingApprovals()) this.#park(approval);
    this.#on('approval-requested', (approval) => this.#park(approval));
    this.#on('approval-decided', (approval) => this.#unpark(approval));
    this.#on('turn-started', (turn) => this.#running.set(turn.turnId, activityOf(turn, 'running', originOf(turn))));
    this.#on('turn-ended', (turn) => {
      this.#running.delete(turn.turnId);
      const detail = turn.error ? inline(`${turn.error.code}: ${turn.error.message}`) : originOf(turn);
      if (this.#ended.unshift(activityOf(turn, turn.status, detail)) > MOST_LISTED) this.#ended.pop();
      onTurnEnded(turn);
    });
    this.#sample();
  }

  get stats(): Stats {
    return this.#runtime.stats();
  }

  /** What needs a person comes first, then the longest running, then the last to end. */
  get activities(): Activity[] {
    const waiting = new Map<string, Activity>();
    for (const ofSession of first(this.#approvals.values())) {
      const { approval, since } = ofSession.values().next().value as Waiting;
      waiting.set(approval.turnId, { ...activityOf(approval, 'waiting', approval.tool), since });
    }
    const running = first(this.#running.values()).filter(({ turnId }) => !waiting.has(turnId));
    return [...waiting.values(), ...running, ...this.#ended];
  }

  isRunning(turnId: string): boolean {
    return this.#running.has(turnId);
  }

  firstApprovalIn(session: string): Approval | undefined {
    return this.#approvals.get(session)?.values().next().value?.approval;
  }

  /** Its model and its access, safe to print. */
  traitsOf(agentId: string): string[] {
    const agent = this.#runtime.getAgent(agentId);
    if (!agent) return ['removed'];
    const { model, access } = agent.describe();
    return [inline(model), access];
  }

  [Symbol.dispose](): void {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
  }

  #on<Name extends keyof RuntimeEvents>(name: Name, note: (event: Parameters<RuntimeEvents[Name]>[0]) => void): void {
    const listener = (event: Parameters<RuntimeEvents[Name]>[0]): void => {
      note(event);
      this.#changed();
    };
    this.#runtime.events.on(name, listener);
    this.#subscriptions.push(() => this.#runtime.events.off(name, listener));
  }

  #park(approval: Approval): void {
    this.#approvals.getOrInsert(sessionKey(approval), new Map()).set(approval.id, { approval, since: Date.now() });
    this.approvalCount++;
  }

  #unpark(approval: Approval): void {
    const key = sessionKey(approval);
    const ofSession = this.#approvals.get(key);
    if (!ofSession?.delete(approval.id)) return;
    if (ofSession.size === 0) this.#approvals.delete(key);
    this.approvalCount--;
  }

  #sample(): void {
    const read = (): { ended: number; at: number } => {
      const { completedTurns, failedTurns } = this.stats;
      return { ended: completedTurns + failedTurns, at: performance.now() };
    };
    let last = read();
    const timer = setInterval(() => {
      const now = read();
      if (this.rates.push(((now.ended - last.ended) * 1000) / (now.at - last.at)) > MOST_SAMPLES) this.rates.shift();
      last = now;
      this.#changed();
    }, SAMPLE_MS);
    this.#subscriptions.push(() => clearInterval(timer));
  }
}

function activityOf(turn: TurnInfo | Approval, state: Activity['state'], detail: string): Activity {
  return { agentId: turn.agentId, sessionId: turn.sessionId, turnId: turn.turnId, state, since: Date.now(), detail };
}

function originOf({ origin, subagent }: TurnInfo): string {
  if (subagent !== undefined) return `sub-agent ${subagent}`;
  return origin === 'host' ? '' : `from ${origin}`;
}

function first<Item>(items: Iterable<Item>): Item[] {
  const taken: Item[] = [];
  for (const item of items) if (taken.push(item) === MOST_LISTED) break;
  return taken;
}
