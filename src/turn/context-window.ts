import { isDeepStrictEqual } from 'node:util';
import type { Message } from '../protocol/message.js';
import { ModelFailure, type ModelReply } from '../protocol/model.js';
import { compact } from './compaction.js';
import type { TurnContext } from './context.js';
import type { Conversation } from './conversation.js';
import { conversationTokens, hasImages, requestTokens } from './estimate.js';
import type { ModelCaller, Question } from './model-call.js';

/** Stands in for a window that nobody has named, so that what a turn loads is bounded even then. */
const LARGEST_WINDOW = 1_000_000;
/** The share of the window that is kept free for the reply. */
const LEAST_FREE = 0.2;
const MOST_FREE = 0.5;
const MAX_OVERFLOWS = 3;

/** Asks the model for a turn's next step, compacting the conversation before the window fills, and if it overflows. */
export class ContextWindow {
  readonly #turn: TurnContext;
  readonly #conversation: Conversation;
  readonly #caller: ModelCaller;

  constructor(turn: TurnContext, conversation: Conversation, caller: ModelCaller) {
    this.#turn = turn;
    this.#conversation = conversation;
    this.#caller = caller;
  }

  async ask(framing: Omit<Question, 'messages'>): Promise<ModelReply> {
    let overflow: ModelFailure | undefined;
    for (let overflows = 0; ;) {
      const windowBefore = this.#caller.windowTokens;
      try {
        let question = { ...framing, messages: this.#conversation.toSend() };
        const mustShrink = overflow || this.#conversation.isHeavy || this.#isFull(question);
        if (mustShrink && (await this.#compact(question, overflows))) {
          question = { ...framing, messages: this.#conversation.toSend() };
        } else if (overflow) break;

        const reply = await this.#caller.call(question);
        if (reply.usage) this.#turn.progress.uncounted = reply.usage.inputTokens - requestTokens(question);
        return reply;
      } catch (failure) {
        if (!(failure instanceof ModelFailure)) throw failure;
        if (failure.kind === 'overflow' && overflows++ < MAX_OVERFLOWS) {
          // What overflowed may be only the output limit that a budget set, which now knows of the window.
          const mayNowFit = this.#turn.order.budgeted && this.#caller.windowTokens < windowBefore;
          overflow = mayNowFit ? undefined : failure;
        } else if (failure.kind === 'refused' && this.#dropEarlierImages()) overflow = undefined;
        else throw failure;
        this.#caller.announceRetry(failure.message);
      }
    }
    throw overflow;
  }

  /** An image's URL expires, and not every model takes images. If this does not help, it is not committed. */
  #dropEarlierImages(): boolean {
    const messages = this.#conversation.toSend();
    const asked = this.#findAsked(messages);
    if (!messages.slice(0, asked).some(hasImages)) return false;
    this.#conversation.compactTo(messages.map((message, at) => (at < asked ? withoutImages(message) : message)));
    return true;
  }

  /** Where the turn's own message is. Steering and repairs may have added user messages since. */
  #findAsked(messages: Message[]): number {
    const { content } = this.#turn.order;
    return messages.findLastIndex((message) => message.role === 'user' && isDeepStrictEqual(message.content, content));
  }

  get #window(): number {
    const named = this.#caller.windowTokens;
    return named === Infinity ? LARGEST_WINDOW : named;
  }

  /** The server's last count corrects the guess, unless it is too low to believe. */
  #tokens(guess: number): number {
    return Math.max(guess + (this.#turn.progress.uncounted ?? 0), guess / 2);
  }

  #inputRoom({ sampling }: Question, window: number): number {
    return window - Math.min(Math.max(sampling.maxOutputTokens ?? 0, window * LEAST_FREE), window * MOST_FREE);
  }

  #isFull(question: Question): boolean {
    return this.#tokens(requestTokens(question)) > this.#inputRoom(question, this.#window);
  }

  /** Resolves to whether the conversation is now shorter. */
  async #compact(question: Question & { messages: Message[] }, overflows: number): Promise<boolean> {
    const guess = requestTokens(question);
    const fixed = requestTokens({ ...question, messages: [] });
    const asked = this.#findAsked(question.messages);
    // No summary makes room for a message that is too long by itself.
    if (fixed + conversationTokens(question.messages.slice(asked, asked + 1)) > this.#window * 2) return false;

    // From here on, sizes are in estimated tokens. A request that was too large shows that the window is smaller than
    // it, whatever was guessed of either, and each further overflow halves that.
    const scale = Math.max(1, this.#tokens(guess) / guess);
    const wasTooLarge = overflows > 0 || this.#conversation.isHeavy;
    const window = Math.min(this.#window / scale, wasTooLarge ? guess : Infinity) / 2 ** Math.max(0, overflows - 1);
    const compacted = await compact(this.#caller, question.messages, asked, {
      window,
      messages: Math.max(this.#inputRoom(question, window * scale) / scale - fixed, window / 8),
      leastWorthSummarising: window / (wasTooLarge ? 50 : 6),
      scale,
    });
    if (!compacted || fixed + conversationTokens(compacted) >= guess) return false;
    this.#conversation.compactTo(compacted);
    this.#turn.progress.uncounted = 0;
    return true;
  }
}

function withoutImages(message: Message): Message {
  if (message.role !== 'user' || typeof message.content === 'string') return message;
  return {
    role: 'user',
    content: message.content.map((part) => (part.type === 'image' ? { type: 'text', text: '[image]' } : part)),
  };
}
