import type { AttemptReport, PermitRequest } from '../../protocol/attempt.js';
import type { Provider } from '../providers/provider.js';

/** What is reserved for a reply when the turn sets no limit. Every model allows this much. */
const FIRST_OUTPUT_LIMIT = 4096;
const MARGIN = 1.1;

/** What a provider's past requests say of its next. */
export class Forecast {
  /** Doubles whenever a reply outgrows it. */
  outputLimit = FIRST_OUTPUT_LIMIT;
  /** A moving average. */
  usualOutput = 1;
  /** The furthest that the server's count has been above the guess: by difference, and by ratio. */
  #surplus = 0;
  #ratio = 1;
  #hasSeenReply = false;

  /** A hidden prompt adds to a count, and a dense script multiplies it. Either bound holds, so the lower is used. */
  inputTokens({ likelyInputTokens }: PermitRequest): number {
    return Math.ceil(Math.min(likelyInputTokens + this.#surplus, likelyInputTokens * this.#ratio) * MARGIN);
  }

  learn(
    { likelyInputTokens, maxOutputTokens }: PermitRequest,
    granted: number,
    { usage, finishReason }: AttemptReport,
  ): void {
    if (!usage || !finishReason) return;
    this.#surplus = Math.max(this.#surplus, usage.inputTokens - likelyInputTokens);
    this.#ratio = Math.max(this.#ratio, usage.inputTokens / likelyInputTokens);
    this.usualOutput += (usage.outputTokens - this.usualOutput) / (this.#hasSeenReply ? 10 : 1);
    this.#hasSeenReply = true;
    const wasOutgrown = finishReason === 'length' && (usage.estimated || usage.outputTokens >= granted * 0.9);
    if (wasOutgrown && maxOutputTokens === undefined && granted === this.outputLimit) this.outputLimit *= 2;
  }
}

const forecasts = new WeakMap<Provider, Forecast>();

export function forecastOf(provider: Provider): Forecast {
  const forecast = forecasts.get(provider) ?? new Forecast();
  forecasts.set(provider, forecast);
  return forecast;
}
