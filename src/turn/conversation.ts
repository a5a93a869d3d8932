import { LIMITS } from '../protocol/limits.js';
import type { Message } from '../protocol/message.js';
import type { Ending } from '../protocol/turn.js';
import type { Journal, TurnContext } from './context.js';
import { sendable } from './sendable.js';

/** A session's history, and what the running turn has added to it but not yet committed. */
export class Conversation {
  readonly #turn: TurnContext;
  readonly #journal: Journal;
  #uncommitted: Message[] = [];
  /** After a compaction that is not yet committed: the whole of what the model is shown. */
  #compacted: Message[] | undefined;

  constructor(turn: TurnContext, journal: Journal) {
    this.#turn = turn;
    this.#journal = journal;
  }

  /** Whether it nears what a turn can load, as images can make it do with few tokens. */
  get isHeavy(): boolean {
    return !this.#compacted && this.#journal.size > LIMITS.historySize / 2;
  }

  add(message: Message): void {
    this.#uncommitted.push(message);
    this.#compacted?.push(message);
  }

  /** Changes what the model is shown from now on. The transcript keeps every message. */
  compactTo(messages: Message[]): void {
    this.#compacted = messages;
  }

  toSend(): Message[] {
    return sendable(this.#compacted ?? this.#journal.history.concat(this.#uncommitted));
  }

  async commit(ending?: Ending, refused?: true): Promise<void> {
    const { order, progress } = this.#turn;
    const compacted = refused ? undefined : this.#compacted;
    await this.#journal.commit({ turn: order.id, messages: this.#uncommitted, progress, ending, refused, compacted });
    this.#uncommitted = [];
    this.#compacted = undefined;
  }
}
