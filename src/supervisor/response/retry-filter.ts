import { RookeryError } from '../../protocol/errors.js';
import type { TurnEvent } from '../turn-options.js';
import type { OnRetry } from './options.js';

type Delta = Extract<TurnEvent, { text: string }>;
type Words = Record<Delta['type'], string>;

const noWords = (): Words => ({ reasoning: '', text: '' });
const hasWords = ({ reasoning, text }: Words): boolean => reasoning !== '' || text !== '';

/**
 * Rewrites a turn's events for a reader that cannot discard a step by its number. It throws rather than let void text
 * pass for part of an answer. Only `reset` lets a `retry` through, and that one voids the current step alone.
 */
export class RetryFilter {
  readonly #onRetry: OnRetry;
  /** The turn's number for the current step. A retry may come under another, so it is unknown after one. */
  #step: number | undefined;
  /** The reader's number for it, which a retry does not change. */
  #readerStep = 0;
  /** What this try at it has said. */
  #said = noWords();
  /** What an earlier try sent, and this one has yet to repeat. */
  #awaited = noWords();
  /** A step is whole once it calls a tool or another follows. Only a crash voids it after that. */
  #isWhole = false;
  #lastWholeStepWithWords = -1;

  constructor(onRetry: OnRetry) {
    this.#onRetry = onRetry;
  }

  *pass(event: TurnEvent): Generator<TurnEvent> {
    switch (event.type) {
      case 'text':
      case 'reasoning':
        yield* this.#enter(event.step);
        return yield* this.#say(event.type, event.text);
      case 'tool-call':
        yield* this.#enter(event.step);
        yield* this.#complete();
        return yield { ...event, step: this.#readerStep };
      case 'retry':
        return yield* this.#retry(event);
      case 'done': {
        // A stored outcome comes with no deltas, and a crash may have lost the last of them.
        const { reply, steps } = event.outcome;
        yield* this.#enter(steps.length - 1);
        if (reply.startsWith(this.#said.text)) yield* this.#say('text', reply.slice(this.#said.text.length));
        yield* this.#complete();
        return yield event;
      }
      default:
        yield event;
    }
  }

  *#enter(step: number): Generator<Delta> {
    const isNext = this.#step === undefined ? this.#isWhole : step !== this.#step;
    if (isNext) {
      yield* this.#complete();
      this.#readerStep++;
      this.#isWhole = false;
    }
    this.#step = step;
  }

  *#say(type: Delta['type'], text: string): Generator<Delta> {
    this.#said[type] += text;
    if (this.#onRetry === 'hold') return;
    const repeated = text.slice(0, this.#awaited[type].length);
    if (!this.#awaited[type].startsWith(repeated)) throw cannotTakeBack();
    this.#awaited[type] = this.#awaited[type].slice(repeated.length);
    if (text !== repeated) yield { type, step: this.#readerStep, text: text.slice(repeated.length) };
  }

  *#complete(): Generator<Delta> {
    if (hasWords(this.#awaited)) throw cannotTakeBack();
    const said = this.#said;
    this.#said = noWords();
    this.#isWhole = true;
    if (hasWords(said)) this.#lastWholeStepWithWords = this.#step as number;
    if (this.#onRetry !== 'hold') return;
    for (const type of ['reasoning', 'text'] as const)
      if (said[type]) yield { type, step: this.#readerStep, text: said[type] };
  }

  *#retry(retry: Extract<TurnEvent, { type: 'retry' }>): Generator<TurnEvent> {
    if (retry.step <= this.#lastWholeStepWithWords) throw cannotTakeBack();
    if (this.#step === undefined || retry.step > this.#step) return;
    const said = this.#said;
    this.#said = noWords();
    this.#step = undefined;
    if (this.#onRetry === 'reset' && hasWords(said)) yield retry;
    if (this.#onRetry !== 'fail') return;
    this.#awaited = { reasoning: said.reasoning + this.#awaited.reasoning, text: said.text + this.#awaited.text };
  }
}

function cannotTakeBack(): RookeryError {
  return new RookeryError(
    'PROVIDER_ERROR',
    `A step had to be run again after its text was sent, and this kind of stream cannot take that back. With turn.toResponse, see 'onRetry'.`,
  );
}
