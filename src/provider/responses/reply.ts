import type { ResponseReasoningItem } from 'openai/resources/responses/responses';
import { reported } from '../fault.js';
import { type Loose, listIn, objectIn, stringIn } from '../json.js';
import { argumentText, ReplyBuilder, type WireCall } from '../reply-builder.js';
import type { ResponsesExtras } from './request.js';

/** Reads a reply of the Responses API. It says everything up to three times: in deltas, in items and at the end. */
export class ResponsesReply extends ReplyBuilder {
  readonly #calls: WireCall[] = [];
  /** The call whose item is still open, by its place in the output. */
  readonly #open = new Map<unknown, WireCall>();
  readonly #extras: ResponsesExtras = { reasoning: [] };
  /** The length of the text when the last message item ended. Any more has come as deltas. */
  #textAtLastItem = 0;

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
        this.#addArguments(this.#open.get(frame.output_index) ?? this.#calls.at(-1), stringIn(frame.delta));
        break;
      case 'response.output_item.added':
        this.#openItem(objectIn(frame.item), frame.output_index);
        break;
      case 'response.output_item.done':
        this.#closeItem(objectIn(frame.item), frame.output_index);
        break;
      case 'response.output_text.done':
      case 'response.content_part.done':
      case 'response.function_call_arguments.done':
        // These repeat a whole text, which must not count as a long run of bytes with no output.
        this.grow(0);
        break;
      case 'response.completed':
      case 'response.incomplete':
      case 'response.failed':
        this.#finish({ status: type.slice('response.'.length), ...objectIn(frame.response) });
        break;
      default:
        if (type === 'error' || frame.error) throw reported(frame);
    }
  }

  whole(body: Loose): boolean {
    if (!Array.isArray(body.output) && !body.error) return false;
    this.#finish(body);
    return true;
  }

  /** `[DONE]` is no part of this API: from a gateway, it does not show that the reply is whole. */
  override build(): ReturnType<ReplyBuilder['build']> {
    this.done &&= this.finishReason !== undefined;
    return super.build();
  }

  #finish(response: Loose): void {
    const { status = 'completed', error } = response;
    this.setUsage(objectIn(response.usage));
    if (error || (status !== 'completed' && status !== 'incomplete')) {
      throw reported(error ?? `status: ${stringIn(status)}`);
    }
    const streamed: Loose = {
      message: this.text !== '',
      function_call: this.#calls.length > 0,
      reasoning: this.#extras.reasoning.length > 0,
    };
    for (const [place, item] of listIn(response.output).map(objectIn).entries()) {
      if (!streamed[stringIn(item.type)] || this.#open.has(place)) this.#closeItem(item, place);
    }
    const cutOff = objectIn(response.incomplete_details).reason === 'content_filter' ? 'content-filter' : 'length';
    this.finishReason = status === 'completed' ? 'stop' : cutOff;
    this.done = true;
  }

  #openItem(item: Loose, place: unknown): void {
    if (item.type !== 'function_call') {
      this.addProgress(0);
      return;
    }
    const call = { id: stringIn(item.call_id), name: stringIn(item.name), arguments: '' };
    this.addProgress(call.id.length + call.name.length);
    this.checkCalls(this.#calls.push(call));
    this.#open.set(place, call);
  }

  #addArguments(call: WireCall | undefined, delta: string): void {
    if (!call || delta === '') return;
    this.addProgress(delta.length);
    call.arguments += delta;
  }

  #closeItem(item: Loose, place: unknown): void {
    if (item.type === 'function_call') this.#closeCall(item, place);
    else if (item.type === 'message') this.#closeMessage(item);
    else if (item.type === 'reasoning' && item.encrypted_content) {
      // Without its encrypted content an item is only a reference, to something that the server did not store.
      const { status: _status, ...kept } = item as unknown as ResponseReasoningItem;
      this.addProgress(JSON.stringify(kept).length);
      this.#extras.reasoning.push({ item: kept, afterCalls: this.#calls.length });
    }
  }

  #closeCall(item: Loose, place: unknown): void {
    // Some servers give no place, and close all their calls at the end.
    let call = place === undefined ? this.#calls.find(({ id }) => id === item.call_id) : this.#open.get(place);
    if (!call) {
      this.#openItem(item, place);
      call = this.#calls.at(-1) as WireCall;
    }
    this.#open.delete(place);
    const whole = argumentText(item.arguments) || call.arguments;
    this.addProgress(Math.max(0, whole.length - call.arguments.length));
    call.arguments = whole;
    call.name ||= stringIn(item.name);
    call.id ||= stringIn(item.call_id);
  }

  #closeMessage({ content, phase }: Loose): void {
    if (this.text.length === this.#textAtLastItem) {
      for (const part of listIn(content).map(objectIn)) {
        this.addText(stringIn(part.text));
        this.addRefusal(stringIn(part.refusal));
      }
    } else this.grow(0);
    this.#textAtLastItem = this.text.length;
    if (phase === 'commentary' || phase === 'final_answer') this.#extras.phase = phase;
  }

  protected calls(): WireCall[] {
    return this.#calls;
  }

  protected extras(): ResponsesExtras | undefined {
    return this.#extras.reasoning.length > 0 || this.#extras.phase ? this.#extras : undefined;
  }
}
