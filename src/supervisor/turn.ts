import { invalidOption } from '../protocol/options.js';
import { cancelled } from './mail/abort-watch.js';
import type { TurnJob } from './mail/turn-job.js';
import { checkResponseOptions, type ResponseOptions } from './response/options.js';
import { respond } from './response/response.js';
import { EventStream } from './turn-events.js';
import type { Outcome, TurnEvent } from './turn-options.js';
import type { TurnSource } from './turn-source.js';

/** Iterate it for a turn's events: the loop ends after `done`, or throws the turn's error. */
export class ReadableTurn<Output = unknown> implements AsyncIterable<TurnEvent<Output>> {
  readonly id: string;
  readonly sessionId: string;
  /** Settles once the turn is stored. It need not be awaited. */
  readonly outcome: Promise<Outcome<Output>>;
  readonly #source: TurnSource;
  readonly #events: EventStream;
  #hasReader = false;

  /** @internal */
  constructor(source: TurnSource) {
    this.id = source.id;
    this.sessionId = source.sessionId;
    this.outcome = source.outcome.promise as Promise<Outcome<Output>>;
    this.#source = source;
    this.#events = source.stream = new EventStream(source);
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
    const response = respond(this.#source, this.#events, options);
    this.#hasReader = true;
    return response;
  }
}

/** A turn in progress. Leaving a loop over its events early cancels it. */
export class Turn<Output = unknown> extends ReadableTurn<Output> {
  readonly #job: TurnJob;

  /** @internal */
  constructor(job: TurnJob) {
    super(job);
    this.#job = job;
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
