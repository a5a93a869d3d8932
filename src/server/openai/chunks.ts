import type { Outcome, TurnEvent } from '../../index.js';
import { headOf, toFinishReason, toUsage } from '../../openai/completion.js';
import { SSE_DONE, sseFrame } from '../../protocol/sse.js';

export type Delta = Extract<TurnEvent, { text: string }>;

/** The frames of one streamed completion. */
export class Chunks {
  readonly #head: object;
  #role: 'assistant' | undefined = 'assistant';
  #lastTextStep: number | undefined;

  constructor(model: string) {
    this.#head = headOf('chat.completion.chunk', model);
  }

  /** What the model says before a tool call, and what it says after, are paragraphs of one reply. */
  ofDelta({ type, step, text }: Delta): string {
    if (type === 'reasoning') return this.#frame({ reasoning_content: text }, null);
    const gap = (this.#lastTextStep ?? step) === step ? '' : '\n\n';
    this.#lastTextStep = step;
    return this.#frame({ content: gap + text }, null);
  }

  ofEnd({ finishReason, usage }: Outcome, includesUsage: boolean): string {
    const counted = includesUsage ? sseFrame({ ...this.#head, choices: [], usage: toUsage(usage) }) : '';
    return this.#frame({}, toFinishReason(finishReason)) + counted + SSE_DONE;
  }

  #frame(delta: object, finishReason: string | null): string {
    const choice = { index: 0, delta: { role: this.#role, ...delta }, finish_reason: finishReason };
    this.#role = undefined;
    return sseFrame({ ...this.#head, choices: [choice] });
  }
}
