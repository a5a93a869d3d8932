import { ignore } from '../../protocol/rejections.js';
import { cancelled } from '../../supervisor/mail/abort-watch.js';
import type { ResponseOptions } from '../../supervisor/response/options.js';
import { ReadableTurn } from '../../supervisor/turn.js';
import type { TurnEvent } from '../../supervisor/turn-options.js';
import type { TurnSource } from '../../supervisor/turn-source.js';
import type { RemoteTurn } from './remote-turn.js';

/** A turn in the cluster, read as a local one is. Its events cross Redis only once they have a reader. */
export class ClusterTurn<Output = unknown> extends ReadableTurn<Output> {
  readonly #remote: RemoteTurn;

  /** @internal */
  constructor(remote: RemoteTurn) {
    const { id, sessionId, hasOutput } = remote.head;
    // A reader that leaves stops only a turn that it sent.
    const stop: TurnSource['stop'] = remote.submission ? (reason) => remote.stop(reason) : ignore;
    const source: TurnSource = { id, sessionId, hasOutput, outcome: remote.outcome, stop };
    super(source);
    remote.stream = source.stream;
    this.#remote = remote;
  }

  override [Symbol.asyncIterator](): AsyncIterator<TurnEvent<Output>, undefined> {
    this.#remote.read();
    return super[Symbol.asyncIterator]();
  }

  override toResponse(options?: ResponseOptions): Response {
    const response = super.toResponse(options);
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
