import { Queue, type Queued } from '../../protocol/linked-queue.js';
import type { AgentRecord } from '../registry.js';
import type { Mail } from './mail.js';

/**
 * An agent's mail. It exists only while there is some.
 *
 * Turns wait in one queue, in order of arrival. One that reaches the front while its session is busy steps out of the
 * queue, and goes back to the front when the session is free: it is older than all that is still there.
 */
export class Mailbox implements Queued<Mailbox> {
  readonly agent: AgentRecord;
  waiting = 0;
  waitingBytes = 0;
  activeTurns = 0;
  /** Its next turn would only wait for a limit, so it is out of the round until that clears. */
  isHeld = false;
  /** Called when the last mail has left. */
  onEmpty: (() => void) | undefined;
  /** Its neighbours in the scheduler's round. */
  previous: Mailbox | undefined;
  next: Mailbox | undefined;
  readonly #queue = new Queue<Mail>();
  readonly #lastOfSession = new Map<string, Mail>();

  constructor(agent: AgentRecord) {
    this.agent = agent;
  }

  get isEmpty(): boolean {
    return this.#lastOfSession.size === 0;
  }

  /** Whether `takeTurn` is worth calling. */
  get mayHaveTurn(): boolean {
    return !this.isHeld && this.#queue.first !== undefined && this.activeTurns < this.agent.settings.concurrency;
  }

  add(mail: Mail): void {
    mail.ahead = this.#lastOfSession.get(mail.sessionId);
    if (mail.ahead) mail.ahead.behind = mail;
    this.#lastOfSession.set(mail.sessionId, mail);
    if (mail.needsSlot) this.#queue.push(mail);
  }

  /** The oldest turn that may start now. */
  takeTurn(): Mail | undefined {
    while (this.mayHaveTurn) {
      const turn = this.#queue.shift() as Mail;
      if (!turn.ahead) return turn;
    }
    return undefined;
  }

  putBack(turn: Mail): void {
    this.#queue.unshift(turn);
  }

  /** Returns the edit, if any, that was waiting only for this mail. */
  remove(mail: Mail): Mail | undefined {
    const { ahead, behind } = mail;
    mail.ahead = mail.behind = undefined;
    this.#queue.remove(mail);
    if (ahead) ahead.behind = behind;
    if (behind) behind.ahead = ahead;
    else if (ahead) this.#lastOfSession.set(mail.sessionId, ahead);
    else this.#lastOfSession.delete(mail.sessionId);

    if (ahead || !behind) return undefined;
    if (!behind.needsSlot) return behind;
    if (!this.#queue.has(behind)) this.#queue.unshift(behind);
    return undefined;
  }

  /** Each session's mail from its newest to its oldest, so that failing them in this order starts none. */
  *newestFirst(): Iterable<Mail> {
    for (const last of this.#lastOfSession.values()) {
      for (let mail: Mail | undefined = last; mail; mail = mail.ahead) yield mail;
    }
  }
}
