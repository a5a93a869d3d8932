import type { FinishReason } from '../../protocol/model.js';
import { isObject } from '../../protocol/options.js';
import { isComplaint } from '../complaint.js';
import { reported } from '../fault.js';
import { type Loose, labelIn, listIn, objectIn, stringIn } from '../json.js';
import { argumentText, ReplyBuilder, type WireCall } from '../reply-builder.js';
import { CallSorter } from './calls.js';
import type { ChatExtras } from './request.js';

/** The fields of a `reasoning_details` entry that arrive in fragments. */
const FRAGMENTED = ['text', 'summary', 'data'];

function finishReasonOf(reason: string, choice: Loose): FinishReason {
  if (/error|abort|cancel|insufficient|malformed|timeout/i.test(reason)) {
    throw reported(choice.error ?? `finish_reason: ${reason}`);
  }
  if (/length|max_.{0,24}tokens|context/i.test(reason)) return 'length';
  return /filter|safety|recitation|refusal|prohibited|sensitive|guardrail/i.test(reason) ? 'content-filter' : 'stop';
}

function indexIn(value: unknown): number | undefined {
  if (typeof value === 'number') return value;
  return /^\d+$/.test(stringIn(value)) ? Number(value) : undefined;
}

/** Reads a reply of the Chat Completions API. */
export class ChatReply extends ReplyBuilder {
  #sorter: CallSorter | undefined;
  #reasoning = '';
  #reasoningField = '';
  #details: Map<unknown, Loose> | undefined;
  #extraContent: unknown;
  /** How many pieces had come before the first frame with a finish reason, and how many by its end. */
  #piecesBeforeFinish = 0;
  #piecesAtFinish = -1;
  #promisedCalls = false;

  /** Some servers put a finish reason on every frame. One that came alone, after all the output, is the real end. */
  override get concluded(): boolean {
    return this.done || (this.pieces > 0 && this.pieces === this.#piecesBeforeFinish);
  }

  frame(frame: Loose): void {
    const usage = frame.usage ?? objectIn(frame.x_groq).usage;
    if (isObject(usage)) this.setUsage(usage);
    if (frame.error || frame.object === 'error' || frame.type === 'error') throw reported(frame);
    const { choices } = frame;
    if (Array.isArray(choices) && choices.length > 0) {
      for (const choice of choices) if (isObject(choice)) this.#choice(choice);
    } else if (isComplaint(frame)) throw reported(frame);
  }

  whole(body: Loose): boolean {
    this.frame(body);
    this.done = true;
    if (this.pieces > 0) this.finishReason ??= 'stop';
    return this.finishReason !== undefined;
  }

  protected isWhole(): boolean {
    const calls = this.#sorter?.finish() ?? [];
    if (this.#promisedCalls && calls.length === 0 && this.text.trim() === '') return false;
    // A gateway writes `[DONE]` after a stream that broke, too.
    if (!this.finishReason) return this.done && this.pieces > 0 && calls.every(({ closed }) => closed);
    if (this.concluded) return true;
    // A finish reason that output has followed shows nothing. Nor does a "stop" beside a call that has just begun.
    return (
      this.pieces === this.#piecesAtFinish && (this.#promisedCalls || calls.every((call) => call.arguments !== ''))
    );
  }

  #choice(choice: Loose): void {
    if (choice.index && Number(this.draft.extraBody?.n) > 1) return;
    if (isObject(choice.usage)) this.setUsage(choice.usage);
    if (choice.error) throw reported(choice);
    const before = this.pieces;
    if (isObject(choice.delta)) this.#delta(choice.delta, false);
    // A `message` after deltas repeats them.
    if (this.pieces === 0 && isObject(choice.message)) this.#delta(choice.message, true);
    const reason = choice.finish_reason;
    if (typeof reason !== 'string' || reason === '' || reason === 'null') return;
    if (!this.finishReason) {
      this.#piecesBeforeFinish = before;
      this.#piecesAtFinish = this.pieces;
    }
    this.#promisedCalls ||= /^(tool|function)_(calls?|use)$/.test(reason);
    const finishReason = finishReasonOf(reason, choice);
    // A closing "stop" does not undo an earlier "length".
    if (finishReason !== 'stop' || !this.finishReason) this.finishReason = finishReason;
  }

  #delta(delta: Loose, isWhole: boolean): void {
    if (delta.reasoning_content) this.#think('reasoning_content', stringIn(delta.reasoning_content));
    else if (delta.reasoning) this.#think('reasoning', stringIn(delta.reasoning));
    if (delta.reasoning_details) for (const detail of listIn(delta.reasoning_details)) this.#detail(objectIn(detail));
    if (typeof delta.content === 'string') this.addText(delta.content);
    else if (delta.content) for (const part of listIn(delta.content)) this.#part(part);
    if (delta.refusal) this.addRefusal(stringIn(delta.refusal));
    if (delta.extra_content) this.#extraContent = this.#kept(delta.extra_content);
    if (delta.tool_calls) {
      for (const [position, call] of listIn(delta.tool_calls).entries()) {
        this.#call(objectIn(call), isWhole ? position : undefined);
      }
    } else if (delta.function_call) this.#call({ function: delta.function_call }, undefined);
  }

  #part(part: unknown): void {
    const { type, text, thinking, reasoning, refusal } = isObject(part) ? part : ({ text: part } as Loose);
    if (type === 'refusal') this.addRefusal(stringIn(refusal ?? text));
    else if (!/think|reason/.test(stringIn(type))) this.addText(stringIn(text));
    else {
      for (const inner of listIn(thinking ?? reasoning ?? text)) {
        this.addReasoning(stringIn(isObject(inner) ? inner.text : inner));
      }
    }
  }

  #think(field: string, delta: string): void {
    this.addReasoning(delta);
    this.#reasoningField = field;
    this.#reasoning += delta;
  }

  #detail(fragment: Loose): void {
    this.#kept(fragment);
    this.#details ??= new Map();
    const key = typeof fragment.index === 'number' ? `${fragment.index} ${stringIn(fragment.type)}` : fragment;
    const detail = this.#details.get(key);
    if (!detail) this.#details.set(key, fragment);
    else {
      for (const [field, value] of Object.entries(fragment)) {
        if (FRAGMENTED.includes(field)) detail[field] = stringIn(detail[field]) + stringIn(value);
        else if (value && field !== '__proto__') detail[field] = value;
      }
    }
  }

  #call(call: Loose, position: number | undefined): void {
    const { name, arguments: input } = objectIn(call.function);
    const delta = {
      index: position ?? indexIn(call.index),
      id: labelIn(call.id),
      name: stringIn(name),
      arguments: argumentText(input),
    };
    const size = delta.arguments.length || delta.name.length || delta.id.length;
    if (size === 0 && !call.extra_content) return;
    this.#sorter ??= new CallSorter(this.toolset);
    const { calls } = this.#sorter;
    const known = calls.length;
    const partial = this.#sorter.add(delta);
    this.addProgress(calls.length > known ? delta.arguments.length + delta.name.length + delta.id.length : size);
    this.checkCalls(calls.length);
    if (call.extra_content) partial.extras = { extra_content: this.#kept(call.extra_content) };
  }

  #kept<Value>(value: Value): Value {
    this.addProgress(JSON.stringify(value).length);
    return value;
  }

  protected calls(): WireCall[] {
    const calls = this.#sorter?.finish() ?? [];
    return calls.map((call) => ({ id: call.id, name: call.bestName(this.toolset), arguments: call.arguments }));
  }

  protected extras(): ChatExtras | undefined {
    let message: Loose | undefined;
    // Plain reasoning is wanted back only within a turn that calls tools; elsewhere it would just add to the bill.
    const usesTools = this.#sorter !== undefined || this.draft.request.messages.at(-1)?.role === 'tool';
    if (this.#details) message = { reasoning_details: [...this.#details.values()] };
    if (this.#reasoning !== '' && usesTools) message = { ...message, [this.#reasoningField]: this.#reasoning };
    if (this.#extraContent) message = { ...message, extra_content: this.#extraContent };
    const calls = this.#sorter?.finish();
    if (calls?.some((call) => call.extras)) return { message, calls: calls.map((call) => call.extras) };
    return message && { message };
  }
}
