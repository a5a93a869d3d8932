import { ignore } from '../../protocol/rejections.js';
import { warn } from '../../protocol/warn.js';
import type { Approval } from '../../supervisor/approvals/approval.js';
import type { EventBus } from '../../supervisor/event-bus.js';
import type { Turn } from '../../supervisor/turn.js';
import type { Connection } from '../queue/connection.js';
import type { PostedApproval } from '../queue/messages.js';

interface Watched {
  ref: string;
  token: string;
  renamed(approval: Approval): Approval;
}

function keyOf(agentId: string, sessionId: string, turnId: string): string {
  return `${agentId}\n${sessionId}\n${turnId}`;
}

/** Shows the approvals of this node's cluster turns on the board, for as long as they wait. */
export class ApprovalRelay implements Disposable {
  readonly #connection: Connection;
  readonly #events: EventBus;
  readonly #onWaiting: (turns: number) => void;
  readonly #watched = new Map<string, Watched>();
  /** How many approvals each turn waits for. */
  readonly #waiting = new Map<string, number>();

  /** `onWaiting` is told how many turns wait, when that changes. */
  constructor(connection: Connection, events: EventBus, onWaiting: (turns: number) => void) {
    this.#connection = connection;
    this.#events = events.on('approval-requested', this.#post).on('approval-decided', this.#withdraw);
    this.#onWaiting = onWaiting;
  }

  watch(agentId: string, turn: Turn, watched: Watched): Disposable {
    const key = keyOf(agentId, turn.sessionId, turn.id);
    this.#watched.set(key, watched);
    return { [Symbol.dispose]: () => this.#watched.delete(key) };
  }

  [Symbol.dispose](): void {
    this.#events.off('approval-requested', this.#post).off('approval-decided', this.#withdraw);
  }

  readonly #post = (approval: Approval): void => {
    const key = keyOf(approval.agentId, approval.sessionId, approval.turnId);
    const watched = this.#watched.get(key);
    if (!watched) return;
    const { ref, token, renamed } = watched;
    const posted: PostedApproval = {
      ref,
      postedAt: performance.timeOrigin + performance.now(),
      approval: renamed(approval),
    };
    this.#connection
      .run('postApproval', ref, token, approval.id, JSON.stringify(posted))
      .catch((thrown) => warn('An approval could not be shown to clients', thrown));
    this.#count(key, 1);
  };

  readonly #withdraw = ({ id, agentId, sessionId, turnId }: Approval): void => {
    const key = keyOf(agentId, sessionId, turnId);
    if (!this.#waiting.has(key)) return;
    // The end of the turn withdraws it too.
    this.#connection.redis.hdel(this.#connection.key(`approvals:${agentId}`), id).catch(ignore);
    this.#count(key, -1);
  };

  #count(key: string, change: 1 | -1): void {
    const count = (this.#waiting.get(key) ?? 0) + change;
    if (count > 0) this.#waiting.set(key, count);
    else this.#waiting.delete(key);
    this.#onWaiting(this.#waiting.size);
  }
}
