import type { Message } from '../protocol/message.js';
import { ModelFailure, type ModelReply, type ModelRequest, type ReplySink, type Sampling } from '../protocol/model.js';
import { addUsage, costOf, type Usage } from '../protocol/usage.js';
import type { Route, TurnContext } from './context.js';
import { messageTokens, requestTokens, textTokens } from './estimate.js';
import { pause } from './pause.js';

const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 30_000;
/** A wire has only so many things to learn of a server. */
const MAX_ADAPTATIONS = 6;
const NO_SAMPLING: Sampling = {};

/** Gets a turn its model replies. It is the one retry layer, and it counts the usage of every attempt. */
export class ModelCaller implements ReplySink {
  /** The text so far of a reply that is not whole. */
  partialText = '';
  readonly #turn: TurnContext;
  #firstOutputAt = 0;

  constructor(turn: TurnContext) {
    this.#turn = turn;
  }

  async call(messages: Message[]): Promise<ModelReply> {
    const turn = this.#turn;
    const route = turn.routes[0] as Route;
    const request = this.#request(route, messages);
    let retries = 0;
    for (let attempts = 1; ; attempts++) {
      const sentAt = performance.now();
      this.#firstOutputAt = 0;
      try {
        const reply = await route.model.generate(request, this, turn.cancellation);
        const endedAt = performance.now();
        const usage = this.#count(route, reply.usage ?? estimate(request, messageTokens(reply.message)));
        turn.progress.steps.push({
          provider: route.provider.name,
          model: request.model,
          attempts,
          firstTokenMs: rounded((this.#firstOutputAt || endedAt) - sentAt),
          durationMs: rounded(endedAt - sentAt),
          usage,
        });
        this.partialText = '';
        return reply;
      } catch (failure) {
        const known = failure instanceof ModelFailure ? failure.usage : undefined;
        if (known || this.#firstOutputAt) this.#count(route, known ?? estimate(request, textTokens(this.partialText)));
        if (!(failure instanceof ModelFailure)) throw failure;
        const isAdapted = failure.kind === 'adapted' && attempts - retries <= MAX_ADAPTATIONS;
        const isPassing = failure.kind === 'transient' || failure.kind === 'rate-limit';
        if (!isAdapted && (!isPassing || retries++ >= route.provider.maxRetries)) throw failure;
        this.partialText = '';
        turn.emit({ type: 'retry', step: turn.progress.steps.length, reason: failure.message });
        const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** (retries - 1), MAX_BACKOFF_MS) * (0.5 + Math.random());
        if (!isAdapted) await pause(Math.max(failure.retryAfterMs ?? 0, backoffMs), turn.cancellation);
      }
    }
  }

  text(text: string): void {
    this.progress();
    this.partialText += text;
    this.#turn.emit({ type: 'text', step: this.#turn.progress.steps.length, text });
  }

  reasoning(text: string): void {
    this.progress();
    this.#turn.emit({ type: 'reasoning', step: this.#turn.progress.steps.length, text });
  }

  progress(): void {
    this.#firstOutputAt ||= performance.now();
  }

  #request({ provider }: Route, messages: Message[]): ModelRequest {
    const { order, systemPrompt, tools, progress } = this.#turn;
    let sampling = order.sampling ?? NO_SAMPLING;
    // A choice that forces a call holds for the first step only, or the model could never answer.
    if (progress.steps.length > 0 && sampling.toolChoice && sampling.toolChoice !== 'none') {
      sampling = { ...sampling, toolChoice: undefined };
    }
    return { model: order.model ?? provider.model, systemPrompt, messages, tools: tools.list, sampling };
  }

  #count({ provider }: Route, usage: Usage): Usage {
    if (provider.price) usage.costUsd = costOf(usage, provider.price);
    addUsage(this.#turn.progress.usage, usage);
    return usage;
  }
}

function estimate(request: ModelRequest, outputTokens: number): Usage {
  return { inputTokens: requestTokens(request), outputTokens, estimated: true };
}

function rounded(ms: number): number {
  return Math.round(ms * 100) / 100;
}
