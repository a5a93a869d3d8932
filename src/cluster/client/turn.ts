import type { RookeryError } from '../../protocol/errors.js';
import { ignore } from '../../supervisor/deferred.js';
import { cancelled } from '../../supervisor/mail/abort-watch.js';
import type { TurnJob } from '../../supervisor/mail/turn-job.js';
import type { ResponseOptions } from '../../supervisor/response/options.js';
import { Turn } from '../../supervisor/turn.js';
import type { Outcome, TurnEvent } from '../../supervisor/turn-options.js';
import type { RemoteTurn } from './remote-turn.js';

/** A turn in the cluster, read as a local one is. Its events cross Redis only once they have a reader. */
export class ClusterTurn<Output = unknown> implements AsyncIterable<TurnEvent<Output>> {
  readonly id: string;
  readonly sessionId: string;
  /** Settles once the turn is stored. It need not be awaited. */
  readonly outcome: Promise<Outcome<Output>>;
  readonly #remote: RemoteTurn;
  readonly #reader: Turn<Output>;

  /** @internal */
  constructor(remote: RemoteTurn) {
    const { id, sessionId, hasOutput } = remote.head;
    // A reader that leaves stops only a turn that it sent.
    const stop = remote.submission ? (reason: RookeryError) => remote.stop(reason) : ignore;
    // This is all that a `Turn` needs of its job in order to be read.
    const source = {
      id,
      sessionId,
      outcome: remote.outcome,
      request: { output: hasOutput },
      stop,
    } as unknown as TurnJob;
    this.#reader = new Turn(source);
    remote.stream = source.stream;
    this.id = id;
    this.sessionId = sessionId;
    this.outcome = this.#reader.outcome;
    this.#remote = remote;
  }

  [Symbol.asyncIterator](): AsyncIterator<TurnEvent<Output>, undefined> {
    this.#remote.read();
    return this.#reader[Symbol.asyncIterator]();
  }

  /** Streams the turn to a browser, in place of a loop over it. */
  toResponse(options?: ResponseOptions): Response {
    const response = this.#reader.toResponse(options);
    this.#remote.read();
    return response;
  }

  /** Ends the turn with `CANCELLED`, unless it has its outcome already. */
  cancel(): void {
    this.#remote.stop(cancelled());
  }

  /** Adds a user message, which the model sees at its next step. Resolves to `false` if it came too late. */
  steer(text: string): Promise<boolean> {
    const steered = this.#remote.steer(text);
    steered.catch(ignore);
    return steered;
  }
}
