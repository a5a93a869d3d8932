import { invalidOption } from '../protocol/options.js';
import { cancelled } from './mail/abort-watch.js';
import type { TurnJob } from './mail/turn-job.js';
import { checkResponseOptions, type ResponseOptions } from './response/options.js';
import { respond } from './response/response.js';
import { EventStream } from './turn-events.js';
import type { Outcome, TurnEvent } from './turn-options.js';

/**
 * A turn in progress. Iterate it for its events: the loop ends after `done`, or throws the turn's error. Leaving the
 * loop early cancels the turn.
 */
export class Turn<Output = unknown> implements AsyncIterable<TurnEvent<Output>> {
  readonly id: string;
  readonly sessionId: string;
  /** Settles once the turn is stored. It need not be awaited. */
  readonly outcome: Promise<Outcome<Output>>;
  readonly #job: TurnJob;
  readonly #events = new EventStream(this);
  #hasReader = false;

  /** @internal */
  constructor(job: TurnJob) {
    this.id = job.id;
    this.sessionId = job.sessionId;
    this.outcome = job.outcome.promise as Promise<Outcome<Output>>;
    this.#job = job;
    job.stream = this.#events;
  }

  [Symbol.asyncIterator](): AsyncIterator<TurnEvent<Output>, undefined> {
    this.#hasReader = true;
    return this.#events as AsyncIterator<TurnEvent<Output>, undefined>;
  }

  /** Streams the turn to a browser, in place of a loop over it. A browser that disconnects cancels the turn. */
  toResponse(options: ResponseOptions = {}): Response {
    checkResponseOptions(options);
    if (this.#hasReader)
      throw invalidOption('turn.toResponse', `the turn's events already have a reader. Use 'onProgress' for a second.`);
    const response = respond(this.#job, this.#events, options);
    this.#hasReader = true;
    return response;
  }

  /** Ends the turn with `CANCELLED`, unless it has its outcome already. */
  cancel(): void {
    this.#job.stop(cancelled());
  }

  /**
   * Adds a user message, which the model sees at its next step. The turn does not answer until the model has seen it.
   * Returns `false` if it came too late for this turn.
   */
  steer(text: string): boolean {
    return this.#job.steer(text);
  }
}
