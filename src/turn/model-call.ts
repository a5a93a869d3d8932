import { LRUCache } from 'lru-cache';
import { laneOf } from '../protocol/attempt.js';
import type { RookeryError } from '../protocol/errors.js';
import type { ProviderDefinition } from '../protocol/link.js';
import { ModelFailure, type ModelReply, type ModelRequest } from '../protocol/model.js';
import { Attempt } from './attempt.js';
import type { ReadyProvider, TurnContext } from './context.js';
import { OutputLimit } from './output-limit.js';
import { RetryPolicy, refusesContent } from './retry-policy.js';

/** A request, before a provider is chosen for it. */
export type Question = Omit<ModelRequest, 'model'>;

/** The windows that overflow errors have named, by lane. */
const namedWindows = new LRUCache<string, number>({ max: 1024 });

/** Gets a turn its model replies. It is the one retry layer. A turn that falls back stays with that provider. */
export class ModelCaller {
  readonly #turn: TurnContext;
  #providerIndex = 0;
  #unfinished: Attempt | undefined;

  constructor(turn: TurnContext) {
    this.#turn = turn;
  }

  /** What the turn's reader has been shown of a reply that did not finish. */
  get partialText(): string {
    return this.#unfinished?.partialText ?? '';
  }

  /** The current model's window in tokens, or `Infinity` while nobody has said. */
  get windowTokens(): number {
    const { contextTokens = Infinity, account } = this.#provider;
    if (namedWindows.size === 0) return contextTokens;
    return Math.min(contextTokens, namedWindows.get(laneOf(account, this.#model)) ?? Infinity);
  }

  /** A reply to an aside, such as a summary, counts in the turn's usage, but is not streamed and is not a step. */
  async call(question: Question, isAside = false): Promise<ModelReply> {
    const turn = this.#turn;
    const limit = new OutputLimit(question.sampling.maxOutputTokens, !isAside);
    let policy: RetryPolicy | undefined;
    let wasRefused = false;
    for (let attempts = 1; ; attempts++) {
      const attempt = new Attempt(turn, this.#providerIndex, { model: this.#model, ...question }, isAside);
      if (attempt.needsPermit && !(await attempt.getPermit(limit.wanted, wasRefused))) {
        this.#fallBack(keepsRefusing(this.#provider));
        policy = undefined;
        attempts--;
        continue;
      }
      if (!isAside) this.#unfinished = attempt;

      let reply: ModelReply;
      try {
        reply = await attempt.send(limit, this.windowTokens);
      } catch (failure) {
        attempt.failed(failure as RookeryError);
        if (!(failure instanceof ModelFailure)) throw failure;
        wasRefused = failure.kind === 'rate-limit';
        if (failure.kind === 'withdrawn') attempts--;
        else if (failure.kind !== 'output-limit' || !limit.drop(this.#model)) {
          policy ??= new RetryPolicy(this.#provider);
          policy = await this.#recover(failure, policy, attempt);
        }
        continue;
      }

      attempt.succeeded(reply);
      if (!limit.isOutgrownBy(reply)) {
        this.#unfinished = undefined;
        if (!isAside) turn.progress.steps.push(attempt.toStep(attempts));
        return reply;
      }
      if (!isAside) this.announceRetry('The reply outgrew the tokens that were reserved for it.');
    }
  }

  announceRetry(reason: string): void {
    this.#unfinished = undefined;
    this.#turn.emit({ type: 'retry', step: this.#turn.progress.steps.length, reason });
  }

  get #provider(): ProviderDefinition {
    return (this.#turn.providers[this.#providerIndex] as ReadyProvider).provider;
  }

  /** A model that the agent or turn names is the first provider's. A fallback has its own. */
  get #model(): string {
    return (this.#providerIndex === 0 && this.#turn.order.model) || this.#provider.model;
  }

  /** Waits for another attempt, or falls back, or throws. Resolves to the policy that then holds, if it is the same. */
  async #recover(failure: ModelFailure, policy: RetryPolicy, attempt: Attempt): Promise<RetryPolicy | undefined> {
    const ms = policy.delayAfter(failure, attempt.isProbing);
    if (ms === undefined) this.#fallBack(failure);
    if (attempt === this.#unfinished) this.announceRetry(failure.message);
    if (ms) await this.#turn.ask('pause', { provider: this.#providerIndex, model: this.#model, ms });
    return ms === undefined ? undefined : policy;
  }

  /** Moves to the next provider, or throws the failure if none could do better. */
  #fallBack(failure: ModelFailure): void {
    if (failure.contextTokens) namedWindows.set(laneOf(this.#provider.account, this.#model), failure.contextTokens);
    if (refusesContent(failure) || this.#providerIndex === this.#turn.providers.length - 1) throw failure;
    this.#providerIndex++;
  }
}

function keepsRefusing({ name }: ProviderDefinition): ModelFailure {
  const message = `Provider '${name}' keeps answering 429, so this request was not sent. Check its limits, or give it 'fallbacks'.`;
  return new ModelFailure('permanent', message, { status: 429 });
}
