import { randomUUID } from 'node:crypto';
import type { Deadlines } from '../../protocol/endpoint.js';
import { messageOf, type RookeryError, toErrorData } from '../../protocol/errors.js';
import { inMiB, LIMITS } from '../../protocol/limits.js';
import type { HostModelFailure } from '../../protocol/link.js';
import type { AssistantMessage } from '../../protocol/message.js';
import {
  type FailureKind,
  type FinishReason,
  isPassingStatus,
  isRefusalStatus,
  ModelFailure,
  type ModelReply,
  type ModelRequest,
} from '../../protocol/model.js';
import { is, nested, optionChecker, required } from '../../protocol/options.js';
import { clip } from '../../protocol/text.js';
import type { Usage } from '../../protocol/usage.js';

export interface GenerateContext {
  /** Aborted when the turn ends or a deadline passes. */
  signal: AbortSignal;
  /** Streams part of the reply. */
  onText(delta: string): void;
  onReasoning(delta: string): void;
}

export interface CustomReply {
  /** Default: all that went to `onText`. */
  text?: string | undefined;
  toolCalls?: { name: string; input?: unknown }[] | undefined;
  /** Default: `stop`. */
  finishReason?: FinishReason | undefined;
  /** Default: an estimate. */
  usage?: Omit<Usage, 'costUsd' | 'estimated'> | undefined;
}

/**
 * Makes one attempt at a reply, on the main thread. What it throws is read as a server's answer would be, by its
 * `status` and `retryAfterMs`, or by a `code` of `CONTEXT_OVERFLOW` or `QUOTA_EXHAUSTED`.
 */
export type Generate = (request: ModelRequest, context: GenerateContext) => CustomReply | Promise<CustomReply>;

export interface CustomModel {
  generate: Generate;
  deadlines: Deadlines;
}

const WHERE = "The reply of 'generate'";
const count = is.integer(0);
const checkReply = optionChecker<CustomReply>(WHERE, {
  text: is.string,
  toolCalls: is.arrayOf(nested(WHERE, { name: required(is.string), input: is.anything })),
  finishReason: is.oneOf('stop', 'length', 'content-filter'),
  usage: nested(WHERE, {
    inputTokens: required(count),
    outputTokens: required(count),
    cachedInputTokens: count,
    reasoningTokens: count,
  }),
});

type OnDelta = (kind: 'text' | 'reasoning', text: string) => void;

/** One call of a host's own model, held to the deadlines and limits of any other. */
export class CustomCall {
  readonly #result = Promise.withResolvers<ModelReply | HostModelFailure>();
  readonly #controller = new AbortController();
  readonly #deadlines: Deadlines;
  readonly #onDelta: OnDelta;
  readonly #totalTimer: NodeJS.Timeout;
  #outputTimer: NodeJS.Timeout;
  #text = '';
  #size = 0;
  #isOver = false;

  constructor({ generate, deadlines }: CustomModel, request: ModelRequest, onDelta: OnDelta) {
    this.#deadlines = deadlines;
    this.#onDelta = onDelta;
    this.#totalTimer = this.#deadline('totalMs');
    this.#outputTimer = this.#deadline('firstTokenMs');
    this.#run(generate, request).then(
      (reply) => this.#end(reply),
      (thrown) => this.#fail(classify(thrown)),
    );
  }

  /** Never rejects. */
  get result(): Promise<ModelReply | HostModelFailure> {
    return this.#result.promise;
  }

  abort(reason: RookeryError): void {
    this.#fail(reason);
    this.#controller.abort(reason);
  }

  async #run(generate: Generate, request: ModelRequest): Promise<ModelReply> {
    const reply = await generate(request, {
      signal: this.#controller.signal,
      onText: (delta) => this.#take('text', delta),
      onReasoning: (delta) => this.#take('reasoning', delta),
    });
    checkReply(reply);
    const { text = this.#text, toolCalls = [], finishReason = 'stop', usage } = reply;
    if (text.startsWith(this.#text)) this.#take('text', text.slice(this.#text.length));
    const calls = toolCalls.map(({ name, input = {} }) => ({
      id: randomUUID(),
      name,
      arguments: JSON.stringify(input),
    }));
    const size = calls.reduce((sum, call) => sum + call.arguments.length, text.length);
    if (size > LIMITS.replySize || calls.length > LIMITS.toolCallsPerReply) throw tooLarge();
    const message: AssistantMessage = { role: 'assistant', content: text };
    if (calls.length > 0) message.toolCalls = calls;
    return { message, finishReason, usage: usage && { ...usage } };
  }

  #take(kind: 'text' | 'reasoning', delta: string): void {
    if (this.#isOver || !delta) return;
    const text = String(delta);
    if (this.#size === 0) {
      clearTimeout(this.#outputTimer);
      this.#outputTimer = this.#deadline('silenceMs');
    }
    this.#outputTimer.refresh();
    this.#size += text.length;
    if (kind === 'text') this.#text += text;
    if (this.#size > LIMITS.replySize) this.abort(tooLarge());
    else this.#onDelta(kind, text);
  }

  #deadline(name: keyof Deadlines): NodeJS.Timeout {
    return setTimeout(() => {
      const message = `'generate' missed its deadline of ${this.#deadlines[name]} ms. If it needs longer, raise 'timeouts.${name}'.`;
      this.abort(new ModelFailure(name === 'totalMs' ? 'permanent' : 'transient', message, { code: 'TIMEOUT' }));
    }, this.#deadlines[name]);
  }

  #fail(error: RookeryError): void {
    const { kind = 'permanent', retryAfterMs } = error as Partial<ModelFailure>;
    this.#end({ kind, error: toErrorData(error), retryAfterMs });
  }

  #end(result: ModelReply | HostModelFailure): void {
    this.#isOver = true;
    clearTimeout(this.#totalTimer);
    clearTimeout(this.#outputTimer);
    this.#result.resolve(result);
  }
}

function tooLarge(): ModelFailure {
  const limits = `${inMiB(LIMITS.replySize)} or ${LIMITS.toolCallsPerReply} tool calls`;
  return new ModelFailure('permanent', `'generate' gave a reply of more than ${limits}.`);
}

function classify(thrown: unknown): ModelFailure {
  if (thrown instanceof ModelFailure) return thrown;
  const fields = Object(thrown);
  const status = Number.isInteger(fields.status) ? (fields.status as number) : undefined;
  const retryAfterMs = Number.isFinite(fields.retryAfterMs) ? (fields.retryAfterMs as number) : undefined;
  const message = `'generate' failed: ${clip(messageOf(thrown), 2000)}`;
  return new ModelFailure(kindOf(fields.code, status), message, { status, retryAfterMs, cause: thrown });
}

function kindOf(code: unknown, status: number | undefined): FailureKind {
  if (code === 'CONTEXT_OVERFLOW') return 'overflow';
  if (code === 'QUOTA_EXHAUSTED' || status === 402) return 'quota';
  if (status === 429) return 'rate-limit';
  if (isRefusalStatus(status)) return 'refused';
  return status !== undefined && isPassingStatus(status) ? 'transient' : 'permanent';
}
