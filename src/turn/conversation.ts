import type { Message } from '../protocol/message.js';
import type { Ending } from '../protocol/turn.js';
import type { Journal, TurnContext } from './context.js';
import { sendable } from './sendable.js';

/** A session's history, and what the running turn has added to it but not yet committed. */
export class Conversation {
  readonly #turn: TurnContext;
  readonly #journal: Journal;
  #uncommitted: Message[] = [];

  constructor(turn: TurnContext, journal: Journal) {
    this.#turn = turn;
    this.#journal = journal;
  }

  add(message: Message): void {
    this.#uncommitted.push(message);
  }

  toSend(): Message[] {
    return sendable(this.#journal.history.concat(this.#uncommitted));
  }

  async commit(ending?: Ending, refused?: true): Promise<void> {
    const { order, progress } = this.#turn;
    await this.#journal.commit({ turn: order.id, messages: this.#uncommitted, progress, ending, refused });
    this.#uncommitted = [];
  }
}
