import { randomBytes } from 'node:crypto';
import type { Agent, Message, Outcome, Turn } from '../index.js';
import { asRookeryError } from '../protocol/errors.js';
import { Transcript } from './transcript.js';

/** How much of a session is read until the person asks for all of it. */
export const MESSAGES_AT_FIRST = 1000;

/** Tells one session from every other in the fleet. An agent's id has no space in it. */
export function sessionKey({ agentId, sessionId }: { agentId: string; sessionId: string }): string {
  return `${agentId} ${sessionId}`;
}

/** An id that a person can tell from others in a list, as in `2027-01-02-9f3ac41b`. */
function newSessionId(): string {
  return `${new Date().toISOString().slice(0, 10)}-${randomBytes(4).toString('hex')}`;
}

/** One session of one agent, and the turn that the person has running in it. It goes on while another is shown. */
export class Conversation {
  readonly agent: Agent;
  readonly sessionId: string;
  readonly key: string;
  readonly transcript = new Transcript();
  running: { turn: Turn; startedAt: number; isCancelled?: true } | undefined;
  lastOutcome: Outcome | undefined;
  readonly #changed: () => void;
  /** Loads and turns take their turns here, so that the transcript has one writer. It never rejects. */
  #work: Promise<void> = Promise.resolve();
  #jobs = 0;
  #last: number | undefined = MESSAGES_AT_FIRST;
  #isPartial = false;
  #isLoadQueued = false;
  #isClosed = false;

  /** With no `stored` messages given, it reads them. */
  constructor(agent: Agent, sessionId: string | undefined, changed: () => void, stored?: Message[]) {
    this.agent = agent;
    this.sessionId = sessionId ?? newSessionId();
    this.key = sessionKey({ agentId: agent.id, sessionId: this.sessionId });
    this.#changed = changed;
    if (stored) this.#show(stored);
    else if (sessionId !== undefined) this.reload();
  }

  get isBusy(): boolean {
    return this.#jobs > 0;
  }

  /** Steers the running turn, or else starts the next. */
  send(text: string): void {
    try {
      if (this.running?.turn.steer(text)) this.transcript.add('user', text);
      else this.#enqueue(() => this.#run(text));
    } catch (thrown) {
      this.report(thrown);
    }
  }

  cancel(): void {
    if (!this.running) return;
    this.running.isCancelled = true;
    this.running.turn.cancel();
  }

  reload(): void {
    if (this.#isLoadQueued) return;
    this.#isLoadQueued = true;
    this.#enqueue(async () => {
      this.#isLoadQueued = false;
      this.#show(await this.agent.sessions.messages(this.sessionId, { last: this.#last }));
    });
  }

  loadAll(): void {
    if (!this.#isPartial) return;
    this.#last = undefined;
    this.reload();
  }

  report(thrown: unknown): void {
    const { code, message } = asRookeryError(thrown, 'INTERNAL', 'The terminal client failed');
    if (code === 'CANCELLED') this.transcript.add('notice', 'Cancelled.');
    else this.transcript.add('error', `${code}: ${message}`);
    this.#changed();
  }

  /** Resolves once its turn is cancelled and stored. */
  close(): Promise<void> {
    this.#isClosed = true;
    this.cancel();
    return this.#work;
  }

  #show(messages: Message[]): void {
    this.#isPartial = messages.length === this.#last;
    this.transcript.load(messages, this.#isPartial);
  }

  #enqueue(job: () => Promise<void>): void {
    this.#jobs++;
    this.#work = this.#work
      .then(() => (this.#isClosed ? undefined : job()))
      .catch((thrown) => this.report(thrown))
      .finally(() => {
        this.#jobs--;
        this.#changed();
      });
  }

  async #run(text: string): Promise<void> {
    this.transcript.add('user', text);
    this.lastOutcome = undefined;
    const turn = this.agent.turn(text, { session: this.sessionId });
    this.running = { turn, startedAt: Date.now() };
    try {
      for await (const event of turn) {
        this.transcript.apply(event);
        this.#changed();
      }
      this.lastOutcome = await turn.outcome;
    } finally {
      this.running = undefined;
      this.transcript.endTurn();
    }
  }
}
