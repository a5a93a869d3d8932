import type { RookeryError } from '../protocol/errors.js';
import { mergeDelta, type ShardEvent } from '../protocol/turn.js';
import { cancelled } from './mail/abort-watch.js';
import type { TurnEvent } from './turn-options.js';

export function toTurnEvent(event: ShardEvent): TurnEvent {
  if (event.type !== 'tool-call') return event;
  const { type, step, toolCallId, name } = event;
  try {
    return { type, step, toolCallId, name, input: JSON.parse(event.arguments) };
  } catch {
    return { type, step, toolCallId, name, input: event.arguments };
  }
}

type Read = IteratorResult<TurnEvent, undefined>;

const ENDED: Read = { done: true, value: undefined };

/** A turn's events, for its reader. The turn never waits for the reader: text that is not yet read is merged. */
export class EventStream implements AsyncIterator<TurnEvent, undefined> {
  #unread: TurnEvent[] = [];
  #readUpTo = 0;
  #readers: ((read: Read | Promise<Read>) => void)[] = [];
  #isEnded = false;
  #error: RookeryError | undefined;
  readonly #turn: { stop(reason: RookeryError): void };

  constructor(turn: { stop(reason: RookeryError): void }) {
    this.#turn = turn;
  }

  push(event: TurnEvent): void {
    if (this.#isEnded) return;
    const reader = this.#readers.shift();
    if (reader) reader({ done: false, value: event });
    else if (!mergeDelta(this.#unread.at(-1), event)) this.#unread.push({ ...event });
  }

  /** The reader gets `error` thrown once it has read all that came before. */
  end(error?: RookeryError): void {
    if (this.#isEnded) return;
    this.#isEnded = true;
    this.#error = error;
    for (const reader of this.#readers.splice(0)) reader(this.next());
  }

  next(): Promise<Read> {
    const value = this.#unread[this.#readUpTo];
    if (value) {
      if (++this.#readUpTo === this.#unread.length) this.#forgetUnread();
      return Promise.resolve({ done: false, value });
    }
    if (!this.#isEnded) return new Promise((resolve) => this.#readers.push(resolve));
    const error = this.#error;
    this.#error = undefined;
    return error ? Promise.reject(error) : Promise.resolve(ENDED);
  }

  /** The reader left its loop. */
  async return(): Promise<Read> {
    this.#forgetUnread();
    this.end();
    this.#turn.stop(cancelled());
    return ENDED;
  }

  #forgetUnread(): void {
    this.#unread = [];
    this.#readUpTo = 0;
  }
}
