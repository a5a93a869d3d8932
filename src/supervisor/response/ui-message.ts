import type { BrowserEvent } from './browser-event.js';

type Chunk = { type: string; [field: string]: unknown };
type EventOf<Type> = Extract<BrowserEvent, { type: Type }>;

/** Turns events that have been through a `RetryFilter` into the chunks of one AI SDK UI message. */
export class UiMessage {
  readonly #showsTools: boolean;
  #step: number | undefined;
  /** The text or reasoning that is being added to. */
  #part: { type: 'text' | 'reasoning'; id: string } | undefined;
  #partCount = 0;
  readonly #openCalls = new Set<string>();

  constructor(showsTools: boolean) {
    this.#showsTools = showsTools;
  }

  *chunksOf(event: BrowserEvent): Generator<Chunk> {
    switch (event.type) {
      case 'start':
        return yield { type: 'start', messageId: event.turnId, messageMetadata: { sessionId: event.sessionId } };
      case 'text':
      case 'reasoning':
        yield* this.#enter(event.step);
        return yield* this.#addText(event);
      case 'tool-call':
        yield* this.#enter(event.step);
        if (this.#showsTools) yield* this.#openCall(event.toolCallId, event.name, event.input);
        return;
      case 'approval':
        // A sub-agent's call has had no event of its own, and nor has one that `tools: false` hides.
        if (!this.#openCalls.has(event.toolCallId)) yield* this.#openCall(event.toolCallId, event.tool, event.input);
        return yield { type: 'tool-approval-request', approvalId: event.id, toolCallId: event.toolCallId };
      case 'tool-result':
        if (this.#openCalls.delete(event.toolCallId)) yield resultChunk(event, this.#showsTools);
        return;
      case 'retry':
        this.#part = undefined;
        return yield { type: 'reset-step' };
      case 'done': {
        const { finishReason, output } = event.outcome;
        yield* this.#finishStep();
        return yield { type: 'finish', finishReason, messageMetadata: output === undefined ? undefined : { output } };
      }
      case 'error':
        for (const toolCallId of this.#openCalls)
          yield { type: 'tool-output-error', toolCallId, errorText: event.message };
        this.#openCalls.clear();
        yield* this.#finishStep();
        return yield { type: 'error', errorText: event.message };
    }
  }

  *#enter(step: number): Generator<Chunk> {
    if (step === this.#step) return;
    yield* this.#finishStep();
    this.#step = step;
    yield { type: 'start-step' };
  }

  *#finishStep(): Generator<Chunk> {
    yield* this.#endPart();
    // A sub-agent's call gets no result here, and the page would show it as waiting for ever.
    for (const toolCallId of this.#openCalls) yield { type: 'tool-output-available', toolCallId, output: null };
    this.#openCalls.clear();
    if (this.#step !== undefined) yield { type: 'finish-step' };
    this.#step = undefined;
  }

  *#addText({ type, text }: EventOf<'text' | 'reasoning'>): Generator<Chunk> {
    if (this.#part?.type !== type) {
      yield* this.#endPart();
      this.#part = { type, id: String(this.#partCount++) };
      yield { type: `${type}-start`, id: this.#part.id };
    }
    yield { type: `${type}-delta`, id: this.#part.id, delta: text };
  }

  *#endPart(): Generator<Chunk> {
    if (this.#part) yield { type: `${this.#part.type}-end`, id: this.#part.id };
    this.#part = undefined;
  }

  /** `providerExecuted` tells the page that the call is not its to run, nor its result to send back. */
  *#openCall(toolCallId: string, toolName: string, input: unknown): Generator<Chunk> {
    yield* this.#endPart();
    yield { type: 'tool-input-available', toolCallId, toolName, input, providerExecuted: true };
    this.#openCalls.add(toolCallId);
  }
}

function resultChunk({ toolCallId, output, isError, isDenied }: EventOf<'tool-result'>, showsOutput: boolean): Chunk {
  if (isDenied) return { type: 'tool-output-denied', toolCallId };
  if (isError) return { type: 'tool-output-error', toolCallId, errorText: output };
  return { type: 'tool-output-available', toolCallId, output: showsOutput ? output : null };
}
