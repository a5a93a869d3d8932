import { LRUCache } from 'lru-cache';
import { laneOf } from '../protocol/attempt.js';
import type { RookeryError } from '../protocol/errors.js';
import type { ProviderDefinition } from '../protocol/link.js';
import { ModelFailure, type ModelReply, type ModelRequest } from '../protocol/model.js';
import { Attempt } from './attempt.js';
import type { Route, TurnContext } from './context.js';
import { pause } from './pause.js';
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
    let policy: RetryPolicy | undefined;
    let wasRefused = false;
    for (let attempts = 1; ; attempts++) {
      const attempt = new Attempt(turn, this.#providerIndex, { model: this.#model, ...question }, isAside);
      if (attempt.needsPermit) await attempt.getPermit(wasRefused, this.windowTokens);
      if (!isAside) this.#unfinished = attempt;

      let failure: RookeryError | undefined;
      try {
        const reply = await attempt.send();
        failure = attempt.succeeded(reply);
        if (!failure) {
          this.#unfinished = undefined;
          if (!isAside) turn.progress.steps.push(attempt.toStep(attempts));
          return reply;
        }
      } catch (thrown) {
        failure = thrown as RookeryError;
        attempt.failed(failure);
      }
      if (!(failure instanceof ModelFailure)) throw failure;
      if (failure.kind === 'withdrawn') {
        attempts--;
        continue;
      }

      policy ??= new RetryPolicy(this.#provider);
      const delayMs = policy.delayAfter(failure, attempt.isProbing);
      if (delayMs === undefined) {
        this.#fallBack(failure);
        policy = undefined;
      }
      wasRefused = failure.kind === 'rate-limit';
      if (!isAside) this.announceRetry(failure.message);
      if (delayMs) await pause(delayMs, turn.cancellation);
    }
  }

  announceRetry(reason: string): void {
    this.#unfinished = undefined;
    this.#turn.emit({ type: 'retry', step: this.#turn.progress.steps.length, reason });
  }

  get #provider(): ProviderDefinition {
    return (this.#turn.routes[this.#providerIndex] as Route).provider;
  }

  /** A model that the agent or turn names is the first provider's. A fallback has its own. */
  get #model(): string {
    return (this.#providerIndex === 0 && this.#turn.order.model) || this.#provider.model;
  }

  /** Moves to the next provider, or throws the failure if none could do better. */
  #fallBack(failure: ModelFailure): void {
    if (failure.contextTokens) namedWindows.set(laneOf(this.#provider.account, this.#model), failure.contextTokens);
    if (refusesContent(failure) || this.#providerIndex === this.#turn.routes.length - 1) throw failure;
    this.#providerIndex++;
  }
}
