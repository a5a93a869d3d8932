import { randomUUID } from 'node:crypto';
import { inMiB, LIMITS } from '../protocol/limits.js';
import type { AssistantMessage, ToolCall } from '../protocol/message.js';
import type { FinishReason, ModelReply, ReplySink } from '../protocol/model.js';
import type { Usage } from '../protocol/usage.js';
import { Fault } from './fault.js';
import { type Loose, objectIn, parseJson } from './json.js';
import type { Toolset } from './toolset.js';
import type { Draft } from './wire.js';

/** Each piece of output costs memory and time however short it is. No model writes this many tokens in one reply. */
const MAX_PIECES = 2 ** 20;

/** A tool call as the server wrote it. */
export interface WireCall {
  id: string;
  name: string;
  arguments: string;
}

/** A count of tokens above this is nonsense, and would make every sum that it enters inexact. */
const MAX_COUNT = 2 ** 32;

function count(value: unknown): number | undefined {
  return typeof value === 'number' && value >= 0 && value <= MAX_COUNT ? Math.round(value) : undefined;
}

/** Arguments come as text or, from some servers, already parsed. */
export function argumentText(value: unknown): string {
  if (typeof value === 'string') return value;
  return value === undefined || value === null ? '' : JSON.stringify(value);
}

/** Gathers one reply, within the limits. Each wire adds how to read its frames. Its methods throw a `Fault`. */
export abstract class ReplyBuilder {
  /** Rises with each piece of output, and not with keep-alives. */
  pieces = 0;
  /** The server has marked the end of the stream. */
  done = false;
  protected readonly draft: Draft;
  protected readonly toolset: Toolset;
  protected readonly sink: ReplySink;
  protected text = '';
  protected finishReason: FinishReason | undefined;
  protected refused = false;
  #size = 0;
  #counts: Partial<Usage> | undefined;

  constructor(draft: Draft, toolset: Toolset, sink: ReplySink) {
    this.draft = draft;
    this.toolset = toolset;
    this.sink = sink;
  }

  /** Takes one frame of a stream. */
  abstract frame(frame: Loose, event: string | undefined): void;
  /** Takes a reply that was not streamed. False if it is not of this wire's shape. */
  abstract whole(body: Loose): boolean;
  /** Whether what has come shows, now that the stream has ended, that nothing is missing. */
  protected abstract isWhole(): boolean;
  protected abstract calls(): WireCall[];
  /** What the model needs back with this message, if anything. */
  protected abstract extras(): unknown;

  /** Takes the text of one frame. False if it is not JSON. */
  frameText(data: string, event: string | undefined): boolean {
    const frame = parseJson(data);
    if (Array.isArray(frame)) for (const each of frame) this.frame(objectIn(each), event);
    else this.frame(objectIn(frame), event);
    return frame !== undefined;
  }

  /** The reply is whole beyond doubt, even if the connection now breaks or stalls. */
  get concluded(): boolean {
    return this.done;
  }

  /** Undefined unless the server gave both counts. A count of none beside real output is no count. */
  get usage(): Usage | undefined {
    const counts = this.#counts;
    if (!counts?.inputTokens || counts.outputTokens === undefined) return undefined;
    const usage = { ...counts } as Usage;
    const { cachedInputTokens = 0, reasoningTokens = 0 } = usage;
    // A part that is larger than its whole was counted apart from it.
    if (cachedInputTokens > usage.inputTokens) usage.inputTokens += cachedInputTokens;
    if (reasoningTokens > usage.outputTokens) usage.outputTokens += reasoningTokens;
    return usage.outputTokens === 0 && this.#size > 0 ? undefined : usage;
  }

  /** The reply, once its stream has ended. */
  build(): ModelReply {
    if (!this.isWhole()) throw new Fault('ended the stream before the reply was whole', 'transient');
    const finishReason = this.refused ? 'content-filter' : (this.finishReason ?? 'stop');
    const message: AssistantMessage = { role: 'assistant', content: this.text.toWellFormed() };
    const calls = this.calls();
    // What a nameless call holds may be missing from another.
    if (finishReason === 'stop' && calls.some(({ name }) => name === '')) {
      throw new Fault('sent a tool call with no name', 'transient');
    }
    if (calls.length > 0) message.toolCalls = calls.map((call) => this.#toolCall(call));
    const data = this.extras();
    if (data !== undefined) message.extras = { source: this.draft.dialect.source, data };
    return { message, finishReason, usage: this.usage };
  }

  #toolCall(call: WireCall): ToolCall {
    const name = this.toolset.ownName(call.name);
    const own: ToolCall = { id: randomUUID(), name, arguments: this.toolset.ownArguments(name, call.arguments) };
    if (call.id !== '') own.providerId = call.id;
    return own;
  }

  /** Counts a piece of output against the limits. */
  protected grow(size: number): void {
    this.#size += size;
    if (++this.pieces <= MAX_PIECES && this.#size <= LIMITS.replySize) return;
    const limit = this.pieces > MAX_PIECES ? `${MAX_PIECES} pieces` : inMiB(LIMITS.replySize);
    throw new Fault(`sent a reply of more than ${limit}. Set 'maxOutputTokens'`, 'permanent');
  }

  protected checkCalls(total: number): void {
    if (total <= LIMITS.toolCallsPerReply) return;
    throw new Fault(`sent more than ${LIMITS.toolCallsPerReply} tool calls in one reply`, 'permanent');
  }

  protected addText(delta: string): void {
    if (delta === '') return;
    this.grow(delta.length);
    this.text += delta;
    this.sink.text(delta);
  }

  protected addRefusal(delta: string): void {
    if (delta !== '') this.refused = true;
    this.addText(delta);
  }

  protected addReasoning(delta: string): void {
    if (delta === '') return;
    this.grow(delta.length);
    this.sink.reasoning(delta);
  }

  protected addProgress(size: number): void {
    this.grow(size);
    this.sink.progress(size);
  }

  /** Counts are running totals, so the last of each stands. The names of both APIs are read. */
  protected setUsage(usage: Loose): void {
    const input = count(usage.prompt_tokens ?? usage.input_tokens);
    const output = count(usage.completion_tokens ?? usage.output_tokens);
    if (input === 0 && !output) return;
    const inputDetails = objectIn(usage.prompt_tokens_details ?? usage.input_tokens_details);
    const cached = count(inputDetails.cached_tokens ?? usage.prompt_cache_hit_tokens);
    const reasoning = count(objectIn(usage.completion_tokens_details ?? usage.output_tokens_details).reasoning_tokens);
    this.#counts ??= {};
    const counts = this.#counts;
    if (input) counts.inputTokens = input;
    // Some servers count reasoning in the total alone.
    const rest = input ? (count(usage.total_tokens) ?? 0) - input : 0;
    if (output !== undefined || rest > 0) counts.outputTokens = Math.max(output ?? 0, rest);
    if (cached) counts.cachedInputTokens = cached;
    if (reasoning) counts.reasoningTokens = reasoning;
  }
}
