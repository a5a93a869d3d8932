import type { AttemptReport, Permit } from '../protocol/attempt.js';
import type { RookeryError } from '../protocol/errors.js';
import type { ModelFailure, ModelReply, ModelRequest, ReplySink } from '../protocol/model.js';
import type { Step } from '../protocol/turn.js';
import { addUsage, costOf, type Usage } from '../protocol/usage.js';
import type { ReadyProvider, TurnContext } from './context.js';
import { hasImages, LIKELY, messageTokens, requestTokens, textTokens, WORST } from './estimate.js';
import type { OutputLimit } from './output-limit.js';

/** One request to one provider: it gets a permit if it needs one, streams the reply, and accounts for the cost. */
export class Attempt implements ReplySink {
  /** The text so far. */
  partialText = '';
  readonly #turn: TurnContext;
  readonly #providerIndex: number;
  readonly #source: ReadyProvider;
  /** Its text is not the turn's, as with a summary. */
  readonly #isAside: boolean;
  readonly #chunkTimesMs: number[] | undefined;
  #request: ModelRequest;
  #permit: Permit | undefined;
  #usage: Usage | undefined;
  /** Of reasoning and tool calls. */
  #otherOutputSize = 0;
  #wasSent = false;
  #startedAt = 0;
  #firstOutputAt = 0;
  #endedAt = 0;

  constructor(turn: TurnContext, providerIndex: number, request: ModelRequest, isAside: boolean) {
    this.#turn = turn;
    this.#providerIndex = providerIndex;
    this.#source = turn.providers[providerIndex] as ReadyProvider;
    this.#request = request;
    this.#isAside = isAside;
    this.#chunkTimesMs = turn.order.timeChunks && [];
  }

  get needsPermit(): boolean {
    return this.#turn.order.budgeted || this.#turn.isThrottled(this.#source.provider, this.#request.model);
  }

  get isProbing(): boolean {
    return this.#permit?.isProbing ?? false;
  }

  /** Resolves to whether the request may go. It may not if the endpoint is refusing everything. */
  async getPermit(wantedOutputTokens: number, wasRefused: boolean): Promise<boolean> {
    const request = this.#request;
    this.#permit = await this.#turn.ask('permit', {
      provider: this.#providerIndex,
      model: request.model,
      likelyInputTokens: requestTokens(request),
      mostInputTokens: requestTokens(request, WORST),
      hasImages: request.messages.some(hasImages),
      maxOutputTokens: request.sampling.maxOutputTokens,
      wantedOutputTokens,
      wasRefused,
      hasFallback: this.#providerIndex < this.#turn.providers.length - 1,
    });
    return !this.#permit.isShut;
  }

  send(limit: OutputLimit, windowTokens: number): Promise<ModelReply> {
    const granted = this.#permit?.outputTokens;
    // Some servers refuse a request whose input and output limit together exceed the window.
    const room = granted ? Math.max(windowTokens - requestTokens(this.#request) * 1.25, windowTokens / 8) : Infinity;
    this.#request = limit.apply(this.#request, granted, Math.floor(room));
    this.#startedAt = performance.now();
    return this.#source.model.generate(this.#request, this, this.#turn.cancellation);
  }

  succeeded(reply: ModelReply): void {
    const outputTokens = Math.max(messageTokens(reply.message), this.#streamedTokens);
    this.#end(reply.usage ?? this.#estimate(outputTokens), reply, undefined);
  }

  /** A request that a server took and did not refuse may be charged for, whether or not its reply arrived. */
  failed(failure: RookeryError): void {
    const mayHaveRun = this.#firstOutputAt > 0 || (this.#wasSent && failure.status === undefined);
    const guess = mayHaveRun ? this.#estimate(this.#streamedTokens) : undefined;
    // A count that came in mid-stream is out of date.
    const isStale = failure.usage && guess && guess.outputTokens > 2 * failure.usage.outputTokens;
    const usage = isStale ? { ...guess, ...failure.usage, outputTokens: guess.outputTokens } : (failure.usage ?? guess);
    this.#end(usage, undefined, failure);
  }

  toStep(attempts: number): Step {
    const step: Step = {
      provider: this.#source.provider.name,
      model: this.#request.model,
      attempts,
      startedAt: rounded(performance.timeOrigin + this.#startedAt),
      firstTokenMs: rounded((this.#firstOutputAt || this.#endedAt) - this.#startedAt),
      durationMs: rounded(this.#endedAt - this.#startedAt),
      usage: this.#usage as Usage,
    };
    if (this.#chunkTimesMs) step.chunkTimesMs = this.#chunkTimesMs;
    return step;
  }

  /** The endpoint may have pushed back while this request waited for a connection. */
  maySend(): boolean {
    return this.#permit !== undefined || !this.needsPermit;
  }

  sent(): void {
    this.#wasSent = true;
  }

  text(text: string): void {
    this.progress(0);
    this.partialText += text;
    if (!this.#isAside) this.#turn.emit({ type: 'text', step: this.#turn.progress.steps.length, text });
  }

  reasoning(text: string): void {
    this.progress(Buffer.byteLength(text));
    if (!this.#isAside) this.#turn.emit({ type: 'reasoning', step: this.#turn.progress.steps.length, text });
  }

  progress(size: number): void {
    this.#otherOutputSize += size;
    this.#firstOutputAt ||= performance.now();
    this.#chunkTimesMs?.push(rounded(performance.now() - this.#startedAt));
  }

  get #streamedTokens(): number {
    return textTokens(this.partialText) + Math.ceil(this.#otherOutputSize / LIKELY.bytesAToken);
  }

  #estimate(streamedTokens: number): Usage {
    const outputTokens = Math.min(streamedTokens, this.#request.sampling.maxOutputTokens ?? Infinity);
    return { inputTokens: requestTokens(this.#request), outputTokens, estimated: true };
  }

  #end(usage: Usage | undefined, reply: ModelReply | undefined, failure: RookeryError | undefined): void {
    const { order, progress } = this.#turn;
    const { provider } = this.#source;
    const price = this.#request.model === provider.model ? provider.price : undefined;
    this.#endedAt = performance.now();
    this.#usage = usage;
    if (usage && price) usage.costUsd = costOf(usage, price);
    if (usage) addUsage(progress.usage, usage);

    const { kind, retryAfterMs } = (failure ?? {}) as Partial<ModelFailure>;
    if (!this.#permit && kind !== 'rate-limit' && (!order.traced || kind === 'withdrawn')) return;
    const { model, systemPrompt, messages } = this.#request;
    const report: AttemptReport = {
      provider: this.#providerIndex,
      model,
      startedAt: performance.timeOrigin + this.#startedAt,
      durationMs: this.#endedAt - this.#startedAt,
      usage,
      turnUsage: progress.usage,
      finishReason: reply?.finishReason === 'stop' && reply.message.toolCalls ? 'tool-calls' : reply?.finishReason,
    };
    if (failure) report.failure = { code: failure.code, kind, retryAfterMs };
    if (order.traced === 'content') report.content = { systemPrompt, messages, reply: reply?.message };
    this.#turn.report(report);
  }
}

function rounded(ms: number): number {
  return Math.round(ms * 100) / 100;
}
