import { RookeryError } from '../protocol/errors.js';
import type { ToolCall, ToolMessage } from '../protocol/message.js';
import type { TurnContext } from './context.js';
import { isWrite } from './tool-round.js';

/** Stops a turn that has run out of steps, or that goes round in a circle. */
export class StepGuard {
  readonly #turn: TurnContext;
  #calls: ToolCall[] = [];
  #results: ToolMessage[] = [];
  #repeats = 0;

  constructor(turn: TurnContext) {
    this.#turn = turn;
  }

  /** Why another model call may not be made, if it may not. */
  objectionToStep(): RookeryError | undefined {
    const { maxSteps } = this.#turn.order;
    if (this.#turn.progress.steps.length < maxSteps) return undefined;
    return new RookeryError(
      'STEP_LIMIT',
      `The turn made ${maxSteps} model calls and has no answer yet. Raise 'maxSteps', or narrow the task.`,
    );
  }

  /** Why these calls may not be run: the model would never see their results, or has made them too often. */
  objectionToCalls(calls: ToolCall[]): RookeryError | undefined {
    if (this.#repeats < this.#turn.order.maxRepeats || !this.#areRepeated(calls)) return this.objectionToStep();
    return new RookeryError(
      'STEP_LIMIT',
      `The model repeated the same call to '${calls[0]?.name}' more than ${this.#repeats} times in a row. ` +
        `If that is intended, raise 'maxRepeats'.`,
    );
  }

  /** A `read` that gives a new result, as in polling or paging, is progress. The same `write` never is. */
  noteRound(calls: ToolCall[], results: ToolMessage[]): void {
    const isCircle =
      this.#areRepeated(calls) &&
      calls.every((call, at) => isWrite(this.#turn, call) || results[at]?.content === this.#results[at]?.content);
    this.#repeats = isCircle ? this.#repeats + 1 : 1;
    this.#calls = calls;
    this.#results = results;
  }

  #areRepeated(calls: ToolCall[]): boolean {
    const before = this.#calls;
    return (
      calls.length === before.length &&
      calls.every((call, at) => call.name === before[at]?.name && call.arguments === before[at].arguments)
    );
  }
}
