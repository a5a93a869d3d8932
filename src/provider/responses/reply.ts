import type { ResponseReasoningItem } from 'openai/resources/responses/responses';
import { isComplaint } from '../complaint.js';
import { reported } from '../fault.js';
import { type Loose, listIn, objectIn, stringIn } from '../json.js';
import { ReplyBuilder, type WireCall } from '../reply-builder.js';
import { CallItems } from './calls.js';
import type { ResponsesExtras } from './request.js';

/** Reads a reply of the Responses API. It says everything up to three times: in deltas, in items and at the end. */
export class ResponsesReply extends ReplyBuilder {
  readonly #calls = new CallItems();
  readonly #extras: ResponsesExtras = { reasoning: [] };
  /** The length of the text when the last message item ended, and the last part of one. Any more has come since. */
  #textAtLastItem = 0;
  #textAtLastPart = 0;
  #lastWholeText = '';

  frame(frame: Loose, event: string | undefined): void {
    const type = stringIn(frame.type ?? event);
    switch (type) {
      case 'response.output_text.delta':
        this.addText(stringIn(frame.delta));
        break;
      case 'response.refusal.delta':
        this.addRefusal(stringIn(frame.delta));
        break;
      case 'response.reasoning_text.delta':
      case 'response.reasoning_summary_text.delta':
        this.addReasoning(stringIn(frame.delta));
        break;
      case 'response.function_call_arguments.delta':
        if (frame.delta) this.addProgress(this.#calls.addArguments(frame));
        break;
      case 'response.function_call_arguments.done':
        this.addProgress(this.#calls.endArguments(frame));
        break;
      case 'response.output_item.added':
        this.#openItem(objectIn(frame.item), frame.output_index);
        break;
      case 'response.output_item.done':
        this.#closeItem(objectIn(frame.item), frame.output_index);
        break;
      case 'response.output_text.done':
      case 'response.refusal.done':
        this.#closeParts([frame], this.#textAtLastPart);
        break;
      case 'response.content_part.done':
        this.#closeParts([objectIn(frame.part)], this.#textAtLastPart);
        break;
      case 'response.completed':
      case 'response.incomplete':
      case 'response.failed':
        this.#finish({ status: type.slice('response.'.length), ...objectIn(frame.response) });
        break;
      default:
        if (type.startsWith('response.') ? frame.error : isComplaint(frame)) throw reported(frame);
    }
  }

  whole(body: Loose): boolean {
    if (!Array.isArray(body.output) && !body.error) return false;
    this.#finish(body);
    return true;
  }

  /** `[DONE]` is no part of this API: from a gateway, it does not show that the reply is whole. */
  protected isWhole(): boolean {
    return this.finishReason !== undefined;
  }

  #finish(response: Loose): void {
    const { status = 'completed', error } = response;
    this.setUsage(objectIn(response.usage));
    if (error || (status !== 'completed' && status !== 'incomplete')) {
      throw reported(error ?? `status: ${stringIn(status)}`);
    }
    const streamed: Loose = {
      message: this.text !== '',
      function_call: this.#calls.count > 0,
      reasoning: this.#extras.reasoning.length > 0,
    };
    for (const [place, item] of listIn(response.output).map(objectIn).entries()) {
      if (!streamed[stringIn(item.type)]) this.#closeItem(item, place);
      else if (item.type === 'function_call') this.grow(this.#calls.close(item, place) ?? 0);
    }
    const cutOff = objectIn(response.incomplete_details).reason === 'content_filter' ? 'content-filter' : 'length';
    this.finishReason = status === 'completed' ? 'stop' : cutOff;
    this.done = true;
  }

  #openItem(item: Loose, place: unknown): void {
    this.addProgress(item.type === 'function_call' ? this.#calls.open(item, place) : 0);
    this.checkCalls(this.#calls.count);
  }

  #closeItem(item: Loose, place: unknown): void {
    if (item.type === 'function_call') this.#closeCall(item, place);
    else if (item.type === 'message') this.#closeMessage(item);
    else if (item.type === 'reasoning' && item.encrypted_content) {
      // Without its encrypted content an item is only a reference, to something that the server did not store.
      const { status: _status, ...kept } = item as unknown as ResponseReasoningItem;
      this.addProgress(JSON.stringify(kept).length);
      const isRepeat = this.#extras.reasoning.at(-1)?.item.encrypted_content === kept.encrypted_content;
      if (!isRepeat) this.#extras.reasoning.push({ item: kept, afterCalls: this.#calls.count });
    }
  }

  #closeCall(item: Loose, place: unknown): void {
    const added = this.#calls.close(item, place);
    if (added !== undefined) this.addProgress(added);
    else {
      this.#openItem(item, place);
      this.#calls.close(item, place);
    }
  }

  #closeMessage({ content, phase }: Loose): void {
    this.#closeParts(listIn(content).map(objectIn), this.#textAtLastItem);
    this.#textAtLastItem = this.text.length;
    if (phase === 'commentary' || phase === 'final_answer') this.#extras.phase = phase;
  }

  /** Takes the text of finished parts, unless some has come since `start` or this only repeats the last. */
  #closeParts(parts: Loose[], start: number): void {
    const spoken = parts.filter(({ type }) => type !== 'reasoning_text');
    const whole = spoken.map(({ text, refusal }) => stringIn(text) + stringIn(refusal)).join('');
    // A repeat must not count as a long run of bytes with no output.
    this.grow(0);
    if (this.text.length === start && whole !== this.#lastWholeText) {
      for (const { text, refusal } of spoken) {
        this.addText(stringIn(text));
        this.addRefusal(stringIn(refusal));
      }
    }
    this.#textAtLastPart = this.text.length;
    this.#lastWholeText = whole;
  }

  protected calls(): WireCall[] {
    return this.#calls.distinct();
  }

  protected extras(): ResponsesExtras | undefined {
    return this.#extras.reasoning.length > 0 || this.#extras.phase ? this.#extras : undefined;
  }
}
