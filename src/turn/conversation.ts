import { LIMITS } from '../protocol/limits.js';
import type { Message } from '../protocol/message.js';
import type { TranscriptRecord } from '../protocol/record.js';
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

  commit(ending?: Ending): Promise<void> {
    return this.#commit({ ending, compacted: this.#compacted });
  }

  /** Ends a turn that failed. What a server refused is stored, but never sent again: it would fail every later turn. */
  close(closing: Message, ending: Ending, wasRefused: boolean): Promise<void> {
    const isAllCommitted = this.#uncommitted.length === 0;
    this.add(closing);
    if (!wasRefused) return this.commit(ending);
    const compacted = isAllCommitted ? [...withoutLastResults(this.#journal.history), closing] : undefined;
    return this.#commit({ ending, refused: true, compacted });
  }

  async #commit(fields: Pick<TranscriptRecord, 'ending' | 'refused' | 'compacted'>): Promise<void> {
    const { order, progress } = this.#turn;
    await this.#journal.commit({ turn: order.id, messages: this.#uncommitted, progress, ...fields });
    this.#uncommitted = [];
    this.#compacted = undefined;
  }
}

function withoutLastResults(history: readonly Message[]): Message[] {
  const lastStep = history.findLastIndex(({ role }) => role === 'assistant');
  const content = '[The call was made, but the server would not take its result.]';
  return history.map((message, at) => (at > lastStep && message.role === 'tool' ? { ...message, content } : message));
}
