import { ignore } from '../../protocol/rejections.js';
import { mergeDelta } from '../../protocol/turn.js';
import type { TurnEvent } from '../../supervisor/turn-options.js';
import type { Connection } from '../queue/connection.js';
import type { Notice, Position } from '../queue/messages.js';

/** Publishes the events of one attempt at a turn. It keeps them, so that a reader who is late or lost some gets all. */
export class Broadcast {
  readonly #connection: Connection;
  readonly #ref: string;
  readonly #attempt: number;
  readonly #published: TurnEvent[] = [];
  readonly #readers = new Set<string>();
  readonly #newReaders = new Set<string>();
  readonly #unpublished: TurnEvent[] = [];
  #flushing: Promise<void> | undefined;

  constructor(connection: Connection, ref: string, attempt: number) {
    this.#connection = connection;
    this.#ref = ref;
    this.#attempt = attempt;
  }

  addReader(client: string): void {
    this.#newReaders.add(client);
    this.#flushing ??= this.#flush();
  }

  push(event: TurnEvent): void {
    if (!mergeDelta(this.#unpublished.at(-1), event)) this.#unpublished.push({ ...event });
    if (this.#readers.size > 0) this.#flushing ??= this.#flush();
  }

  /** Resolves once all has been published. */
  async end(): Promise<Position> {
    await this.#flushing;
    return { attempt: this.#attempt, index: this.#published.length };
  }

  /** One round is in flight at a time, so the slower Redis is, the more text each message holds. */
  async #flush(): Promise<void> {
    do {
      await new Promise(setImmediate);
      const index = this.#published.length;
      for (const event of this.#unpublished.splice(0)) this.#published.push(event);
      for (const client of this.#newReaders) this.#readers.add(client);
      const posts = [...this.#readers].map((client) => this.#post(client, this.#newReaders.has(client) ? 0 : index));
      this.#newReaders.clear();
      await Promise.all(posts);
    } while (this.#newReaders.size > 0 || (this.#readers.size > 0 && this.#unpublished.length > 0));
    this.#flushing = undefined;
  }

  async #post(client: string, index: number): Promise<void> {
    const events = this.#published.slice(index);
    if (events.length === 0) return;
    const notice: Notice = { ref: this.#ref, batch: { attempt: this.#attempt, index, events } };
    const isHeard = await this.#connection.post(client, JSON.stringify(notice)).catch(ignore);
    // A client that comes back asks again.
    if (!isHeard) this.#readers.delete(client);
  }
}
