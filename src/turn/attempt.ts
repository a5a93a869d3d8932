import type { AttemptReport, Permit } from '../protocol/attempt.js';
import { RookeryError } from '../protocol/errors.js';
import { ModelFailure, type ModelReply, type ModelRequest, type ReplySink } from '../protocol/model.js';
import type { Step } from '../protocol/turn.js';
import { addUsage, costOf, type Usage } from '../protocol/usage.js';
import type { Route, TurnContext } from './context.js';
import { messageTokens, requestTokens, textTokens, WORST } from './estimate.js';

/** One request to one provider: it gets a permit if it needs one, streams the reply, and accounts for the cost. */
export class Attempt implements ReplySink {
  /** The text so far. */
  partialText = '';
  readonly #turn: TurnContext;
  readonly #providerIndex: number;
  readonly #route: Route;
  /** Its text is not the turn's, as with a summary. */
  readonly #isAside: boolean;
  readonly #chunkTimesMs: number[] | undefined;
  #request: ModelRequest;
  #permit: Permit | undefined;
  #usage: Usage | undefined;
  #reasoningTokens = 0;
  #wasSent = false;
  #startedAt = 0;
  #firstOutputAt = 0;
  #endedAt = 0;

  constructor(turn: TurnContext, providerIndex: number, request: ModelRequest, isAside: boolean) {
    this.#turn = turn;
    this.#providerIndex = providerIndex;
    this.#route = turn.routes[providerIndex] as Route;
    this.#request = request;
    this.#isAside = isAside;
    this.#chunkTimesMs = turn.order.timeChunks && [];
  }

  get needsPermit(): boolean {
    return this.#turn.order.budgeted || this.#turn.isThrottled(this.#route.provider, this.#request.model);
  }

  get isProbing(): boolean {
    return this.#permit?.isProbing ?? false;
  }

  async getPermit(wasRefused: boolean, windowTokens: number): Promise<void> {
    const request = this.#request;
    const likelyInputTokens = requestTokens(request);
    this.#permit = await this.#turn.ask('permit', {
      provider: this.#providerIndex,
      model: request.model,
      likelyInputTokens,
      mostInputTokens: requestTokens(request, WORST),
      maxOutputTokens: request.sampling.maxOutputTokens,
      wasRefused,
    });
    if (this.#permit.maxOutputTokens === undefined) return;
    // Some servers refuse a request whose input and output limit together exceed the window.
    const room = Math.max(1, Math.floor((windowTokens - likelyInputTokens) / 2));
    const maxOutputTokens = Math.min(this.#permit.maxOutputTokens, room);
    this.#request = { ...request, sampling: { ...request.sampling, maxOutputTokens } };
  }

  send(): Promise<ModelReply> {
    this.#startedAt = performance.now();
    return this.#route.model.generate(this.#request, this, this.#turn.cancellation);
  }

  /** Accounts for a reply. Returns the failure that it really is, if only a budget's limit cut it short. */
  succeeded(reply: ModelReply): RookeryError | undefined {
    this.#end(reply.usage ?? this.#estimate(messageTokens(reply.message)), reply, undefined);
    const permit = this.#permit;
    if (reply.finishReason !== 'length' || permit?.maxOutputTokens === undefined) return undefined;
    if (this.#request.sampling.maxOutputTokens !== permit.maxOutputTokens) return undefined;
    if (reply.usage && reply.usage.outputTokens < permit.maxOutputTokens * 0.9) return undefined;
    if (!permit.isAllThatIsLeft) return new ModelFailure('adapted', 'The reply outgrew the tokens reserved for it.');
    return new RookeryError('BUDGET_EXCEEDED', `The budget ran out in the middle of a reply. Raise 'budget'.`);
  }

  /** A request that a server took and did not refuse may be charged for, whether or not its reply arrived. */
  failed(failure: RookeryError): void {
    const mayHaveRun = this.#firstOutputAt > 0 || (this.#wasSent && failure.status === undefined);
    const usage = failure.usage ?? (mayHaveRun ? this.#estimate(textTokens(this.partialText)) : undefined);
    this.#end(usage, undefined, failure);
  }

  toStep(attempts: number): Step {
    const step: Step = {
      provider: this.#route.provider.name,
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
    this.progress();
    this.partialText += text;
    if (!this.#isAside) this.#turn.emit({ type: 'text', step: this.#turn.progress.steps.length, text });
  }

  reasoning(text: string): void {
    this.progress();
    this.#reasoningTokens += textTokens(text);
    if (!this.#isAside) this.#turn.emit({ type: 'reasoning', step: this.#turn.progress.steps.length, text });
  }

  progress(): void {
    this.#firstOutputAt ||= performance.now();
    this.#chunkTimesMs?.push(rounded(performance.now() - this.#startedAt));
  }

  #estimate(textTokens: number): Usage {
    const outputTokens = Math.min(
      textTokens + this.#reasoningTokens,
      this.#request.sampling.maxOutputTokens ?? Infinity,
    );
    return { inputTokens: requestTokens(this.#request), outputTokens, estimated: true };
  }

  #end(usage: Usage | undefined, reply: ModelReply | undefined, failure: RookeryError | undefined): void {
    const { order, progress } = this.#turn;
    const { price } = this.#route.provider;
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
      finishReason: reply?.finishReason,
    };
    if (failure) report.failure = { code: failure.code, kind, retryAfterMs };
    if (order.traced === 'content') report.content = { systemPrompt, messages, reply: reply?.message };
    this.#turn.report(report);
  }
}

function rounded(ms: number): number {
  return Math.round(ms * 100) / 100;
}
