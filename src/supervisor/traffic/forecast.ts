import type { AttemptReport, PermitRequest } from '../../protocol/attempt.js';

const MARGIN = 1.1;
const DECAY = 0.9;
/** A reply with this much room is worth asking for, however long others have been. */
const AMPLE_OUTPUT = 256;

/** What the past requests under one budget say of its next. */
export class Forecast {
  #usualOutput: number | undefined;
  /** How far the server's count has lately been above the guess: by difference, and by ratio. */
  #surplus = 0;
  #ratio = 1;

  /** With less room than this, a reply would likely be paid for and then thrown away. */
  get leastOutput(): number {
    return Math.max(1, Math.min(Math.floor(this.#usualOutput ?? 1), AMPLE_OUTPUT));
  }

  /** A hidden prompt adds to a count, and a dense script multiplies it. Either bound holds, so the lower is used. */
  inputTokens({ likelyInputTokens }: PermitRequest): number {
    return Math.ceil(Math.min(likelyInputTokens + this.#surplus, likelyInputTokens * this.#ratio) * MARGIN);
  }

  learn({ likelyInputTokens, hasImages }: PermitRequest, { usage, finishReason }: AttemptReport): void {
    if (!usage || !finishReason) return;
    this.#usualOutput = DECAY * (this.#usualOutput ?? usage.outputTokens) + (1 - DECAY) * usage.outputTokens;
    if (hasImages) return;
    this.#surplus = Math.max(this.#surplus * DECAY, usage.inputTokens - likelyInputTokens);
    this.#ratio = Math.max(this.#ratio * DECAY, usage.inputTokens / likelyInputTokens, 1);
  }
}
