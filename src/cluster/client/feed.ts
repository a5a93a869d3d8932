import type { TurnEvent } from '../../supervisor/turn-options.js';
import type { EventBatch, Position, Result } from '../queue/messages.js';

/** Makes one stream, with no gap and no repeat, of the batches that nodes publish of a turn's events. */
export class Feed {
  readonly #emit: (event: TurnEvent) => void;
  #next: Position = { attempt: 0, index: 0 };
  /** The latest step of which anything was emitted. */
  #step: number | undefined;
  #hasMoved = false;

  constructor(emit: (event: TurnEvent) => void) {
    this.#emit = emit;
  }

  /** Returns `false` if events before these are missing. A node that is asked again sends all that it has. */
  take({ attempt, index, events }: EventBatch): boolean {
    if (attempt < this.#next.attempt) return true;
    if (attempt > this.#next.attempt) this.#restart(attempt);
    if (index > this.#next.index) return false;
    for (const event of events.slice(this.#next.index - index)) {
      this.#next.index++;
      if ('step' in event) {
        if (this.#hasMoved) this.#discardFrom(event.step, 'The turn was taken up again, after its node failed.');
        this.#hasMoved = false;
        this.#step = event.step;
      }
      this.#emit(event);
    }
    return true;
  }

  /** The turn was sent again, so its attempts are counted afresh. */
  reset(): void {
    this.#restart(0);
  }

  /** A reader who has not had every event still gets the whole reply. */
  complete(result: Result): void {
    if (!('outcome' in result)) return;
    const { end, outcome } = result;
    if (end?.attempt === this.#next.attempt && end.index === this.#next.index && end.index > 0) return;
    const step = outcome.steps.length - 1;
    this.#discardFrom(step, 'Some of the reply was lost on the way, so it is sent again.');
    if (outcome.reply) this.#emit({ type: 'text', step, text: outcome.reply });
  }

  #restart(attempt: number): void {
    this.#next = { attempt, index: 0 };
    this.#hasMoved = true;
  }

  #discardFrom(step: number, reason: string): void {
    if (this.#step !== undefined && this.#step >= step) this.#emit({ type: 'retry', step, reason });
  }
}
