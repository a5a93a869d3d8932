import type { Message } from '../protocol/message.js';
import { ModelFailure, type ModelReply } from '../protocol/model.js';
import { compact } from './compaction.js';
import type { TurnContext } from './context.js';
import type { Conversation } from './conversation.js';
import { conversationTokens, messageTokens, requestTokens } from './estimate.js';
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
    for (let overflows = 0; ; overflows++) {
      const windowBefore = this.#caller.windowTokens;
      try {
        let question = { ...framing, messages: this.#conversation.toSend() };
        let guess = requestTokens(question);
        const { isHeavy } = this.#conversation;
        const mustShrink = overflow || isHeavy || this.#isFull(question, guess);
        if (mustShrink && (await this.#compact(question, guess, overflows || Number(isHeavy)))) {
          question = { ...framing, messages: this.#conversation.toSend() };
          guess = requestTokens(question);
        } else if (overflow) break;

        const reply = await this.#caller.call(question);
        if (reply.usage) this.#turn.progress.uncounted = reply.usage.inputTokens - guess;
        return reply;
      } catch (thrown) {
        if (!(thrown instanceof ModelFailure) || thrown.kind !== 'overflow' || overflows === MAX_OVERFLOWS)
          throw thrown;
        // What overflowed may be only the output limit that a budget set, which now knows of the window.
        const mayNowFit = this.#turn.order.budgeted && this.#caller.windowTokens < windowBefore;
        overflow = mayNowFit ? undefined : thrown;
        this.#caller.announceRetry(thrown.message);
      }
    }
    throw overflow;
  }

  /** The server's last count corrects the guess, unless it is too low to believe. */
  #tokens(guess: number): number {
    return Math.max(guess + (this.#turn.progress.uncounted ?? 0), guess / 2);
  }

  #inputRoom({ sampling }: Question, window: number): number {
    return window - Math.min(Math.max(sampling.maxOutputTokens ?? 0, window * LEAST_FREE), window * MOST_FREE);
  }

  #isFull(question: Question, guess: number): boolean {
    const window = this.#caller.windowTokens;
    return this.#tokens(guess) > this.#inputRoom(question, window === Infinity ? LARGEST_WINDOW : window);
  }

  /** Resolves to whether the conversation is now shorter. */
  async #compact(question: Question & { messages: Message[] }, guess: number, overflows: number): Promise<boolean> {
    const tokens = this.#tokens(guess);
    const named = this.#caller.windowTokens;
    const fixed = requestTokens({ ...question, messages: [] });
    const asked = messageTokens(question.messages.findLast(({ role }) => role === 'user') as Message);
    // No summary makes room for a message that is too long by itself.
    if (fixed + asked > named * 2) return false;

    // An overflow shows that the request was larger than the window, whatever was guessed of either.
    const real = Math.min(named, overflows > 0 && named === Infinity ? tokens : LARGEST_WINDOW);
    const scale =
      Math.max(1, (overflows > 0 ? Math.max(tokens, real) : tokens) / guess) * 2 ** Math.max(0, overflows - 1);
    const window = real / scale;
    const messages = Math.max(this.#inputRoom(question, real) / scale - fixed, window / 8);
    const leastWorthSummarising = window / (overflows > 0 ? 50 : 6);
    const compacted = await compact(this.#caller, question.messages, {
      window,
      messages,
      leastWorthSummarising,
      scale,
    });
    if (!compacted || fixed + conversationTokens(compacted) >= guess) return false;
    this.#conversation.compactTo(compacted);
    this.#turn.progress.uncounted = 0;
    return true;
  }
}
