import { RookeryError } from '../../protocol/errors.js';
import { Queue } from '../../protocol/linked-queue.js';
import type { AgentRecord } from '../registry.js';
import type { Mail } from './mail.js';
import { Mailbox } from './mailbox.js';

export interface FleetLimits {
  maxActiveTurns: number;
  maxQueuedTurns: number;
  maxQueuedBytes: number;
}

/** Shards hold several copies of a running turn's message, so huge ones wait even when slots are free. */
const MAX_ACTIVE_BYTES = 256 * 2 ** 20;

/** Bounds the fleet's mail, and starts it in a round of the agents, so that a flood on one starves no other. */
export class Scheduler {
  activeTurns = 0;
  parkedTurns = 0;
  waiting = 0;
  #activeBytes = 0;
  #waitingBytes = 0;
  #isAdmitting = false;
  #idle: PromiseWithResolvers<void> | undefined;
  readonly #limits: FleetLimits;
  readonly #mailboxes = new Set<Mailbox>();
  /** Parked turns that can go on, in the order they asked. */
  readonly #resuming = new Map<Mail, PromiseWithResolvers<void>>();
  readonly #round = new Queue<Mailbox>();

  constructor(limits: FleetLimits) {
    this.#limits = limits;
  }

  /** Throws `MAILBOX_FULL` and keeps nothing, if there is no room. A turn then waits for a call of `admit`. */
  accept(mail: Mail): void {
    const { agent } = mail;
    this.#checkRoom(mail);
    if (!agent.mailbox) {
      agent.mailbox = new Mailbox(agent);
      this.#mailboxes.add(agent.mailbox);
    }
    agent.mailbox.add(mail);
    this.#countWaiting(mail, 1);
    if (!mail.needsSlot && !mail.ahead) this.#start(mail);
    this.#reconsider(agent);
  }

  /** Takes out mail that has its outcome. Call `admit` once that outcome has been announced. */
  release(mail: Mail): void {
    const mailbox = mail.agent.mailbox as Mailbox;
    this.#unpark(mail);
    if (mail.isStarted) this.#countActive(mail, -1);
    else this.#countWaiting(mail, -1);
    const edit = mailbox.remove(mail);
    if (edit) this.#start(edit);
    if (mailbox.isEmpty) this.#discard(mailbox);
    else this.#reconsider(mail.agent);
  }

  /** Looks at an agent's mail afresh, after a change to what was holding it back. */
  retry(agent: AgentRecord): void {
    if (agent.mailbox) agent.mailbox.isHeld = false;
    this.#reconsider(agent);
    this.admit();
  }

  /** Frees the slot of a turn that waits on a limit, a person or another agent. It still counts for its own agent. */
  park(turn: Mail): void {
    // One of its calls may start to wait while another is still queueing for the slot.
    this.#stopResuming(turn);
    if (turn.isParked) return;
    turn.isParked = true;
    this.activeTurns--;
    this.#activeBytes -= turn.size;
    this.parkedTurns++;
    this.admit();
  }

  /** Resolves when a parked turn has a slot again, which is ahead of any new turn, or has ended. */
  resume(turn: Mail): Promise<void> | undefined {
    if (!turn.isParked) return undefined;
    const resumed = this.#resuming.get(turn) ?? Promise.withResolvers<void>();
    this.#resuming.set(turn, resumed);
    this.admit();
    return resumed.promise;
  }

  /** Starts as many turns as there is room for. */
  admit(): void {
    // Starting a turn calls the host's listeners, which may post more. The loop below will see that mail.
    if (this.#isAdmitting) return;
    this.#isAdmitting = true;
    while (this.activeTurns < this.#limits.maxActiveTurns) {
      if (this.#resuming.size > 0) {
        this.#unpark(this.#resuming.keys().next().value as Mail);
        continue;
      }
      const mailbox = this.#activeBytes < MAX_ACTIVE_BYTES && this.#round.shift();
      if (!mailbox) break;
      this.#startNextOf(mailbox);
      this.#reconsider(mailbox.agent);
    }
    this.#isAdmitting = false;
  }

  /** Resolves when the agent has no mail left. The caller makes sure that it gets no more. */
  stopAgent({ mailbox }: AgentRecord, reason: RookeryError): Promise<void> {
    if (!mailbox) return Promise.resolve();
    const emptied = Promise.withResolvers<void>();
    mailbox.onEmpty = emptied.resolve;
    this.#stop([mailbox], reason);
    return emptied.promise;
  }

  stopAll(reason: RookeryError): void {
    this.#stop([...this.#mailboxes], reason);
  }

  idle(): Promise<void> {
    this.#idle ??= Promise.withResolvers<void>();
    this.#checkIdle();
    return this.#idle.promise;
  }

  #discard(mailbox: Mailbox): void {
    mailbox.agent.mailbox = undefined;
    this.#round.remove(mailbox);
    this.#mailboxes.delete(mailbox);
    mailbox.onEmpty?.();
    this.#checkIdle();
  }

  #stop(mailboxes: Mailbox[], reason: RookeryError): void {
    const wasAdmitting = this.#isAdmitting;
    this.#isAdmitting = true;
    for (const mailbox of mailboxes) for (const mail of [...mailbox.newestFirst()]) mail.stop(reason);
    this.#isAdmitting = wasAdmitting;
    this.admit();
  }

  /** Looks a tick later, so that code which awaited the last outcome can first send what follows from it. */
  #checkIdle(): void {
    if (!this.#idle || this.#mailboxes.size > 0) return;
    setImmediate(() => {
      if (this.#mailboxes.size > 0) return;
      this.#idle?.resolve();
      this.#idle = undefined;
    });
  }

  /** Puts the agent in the round, if it may have a turn to start. */
  #reconsider({ mailbox }: AgentRecord): void {
    if (mailbox?.mayHaveTurn && !this.#round.has(mailbox)) this.#round.push(mailbox);
  }

  #startNextOf(mailbox: Mailbox): void {
    const turn = mailbox.takeTurn();
    if (!turn) return;
    const obstacle = turn.obstacle();
    if (!obstacle) {
      this.#start(turn);
      return;
    }
    mailbox.putBack(turn);
    mailbox.isHeld = true;
    obstacle.whenClear(() => this.retry(mailbox.agent));
  }

  #unpark(turn: Mail): void {
    if (!turn.isParked) return;
    turn.isParked = false;
    this.activeTurns++;
    this.#activeBytes += turn.size;
    this.parkedTurns--;
    this.#stopResuming(turn);
  }

  #stopResuming(turn: Mail): void {
    this.#resuming.get(turn)?.resolve();
    this.#resuming.delete(turn);
  }

  #start(mail: Mail): void {
    mail.isStarted = true;
    this.#countWaiting(mail, -1);
    this.#countActive(mail, 1);
    mail.start();
  }

  #countWaiting({ agent, size }: Mail, change: 1 | -1): void {
    const mailbox = agent.mailbox as Mailbox;
    mailbox.waiting += change;
    mailbox.waitingBytes += change * size;
    this.waiting += change;
    this.#waitingBytes += change * size;
  }

  #countActive({ agent, size, needsSlot }: Mail, change: 1 | -1): void {
    if (!needsSlot) return;
    (agent.mailbox as Mailbox).activeTurns += change;
    this.activeTurns += change;
    this.#activeBytes += change * size;
  }

  #checkRoom({ agent: { id, mailbox, settings }, size }: Mail): void {
    const { maxQueuedTurns, maxQueuedBytes } = this.#limits;
    const { mailboxSize, mailboxBytes } = settings;
    if (size > Math.min(mailboxBytes, maxQueuedBytes)) {
      throw new RookeryError(
        'TOO_LARGE',
        `The message is ${size} bytes, which is more than 'mailboxBytes' or 'maxQueuedBytes' allows.`,
      );
    }
    if (mailbox && mailbox.waiting >= mailboxSize) throw full(`Agent '${id}'`, 'mailboxSize', mailboxSize);
    if ((mailbox?.waitingBytes ?? 0) + size > mailboxBytes) throw full(`Agent '${id}'`, 'mailboxBytes', mailboxBytes);
    if (this.waiting >= maxQueuedTurns) throw full('The runtime', 'maxQueuedTurns', maxQueuedTurns);
    if (this.#waitingBytes + size > maxQueuedBytes) throw full('The runtime', 'maxQueuedBytes', maxQueuedBytes);
  }
}

function full(who: string, option: string, limit: number): RookeryError {
  return new RookeryError(
    'MAILBOX_FULL',
    `${who} has no room for more mail: '${option}' is ${limit}. Send it again when some turns have ended, or raise that option.`,
  );
}
