import { quietRejection } from '../../protocol/rejections.js';
import { warn } from '../../protocol/warn.js';
import type { MessageInput } from '../../supervisor/content.js';
import type { Schema } from '../../supervisor/tools/schema.js';
import type { Outcome, OutputOf, TurnOptions } from '../../supervisor/turn-options.js';
import type { Target } from '../job.js';
import { ClusterApprovals } from './approvals.js';
import { RemoteTurn } from './remote-turn.js';
import { refOf, toSubmission } from './request.js';
import type { Tracker } from './tracker.js';
import { ClusterTurn } from './turn.js';

interface Receipt {
  turnId: string;
  sessionId: string;
}

/** The turn's ids, at once. Await it to know that Redis has the turn. */
export type Told = Receipt & PromiseLike<Receipt>;

/** A handle on an agent that the nodes run. It holds nothing, and does not check that there is such an agent. */
export class ClusterAgent {
  /** Undefined for one made by `cluster.anonymous`. */
  readonly id: string | undefined;
  readonly #tracker: Tracker;
  readonly #target: Target;

  /** @internal */
  constructor(tracker: Tracker, target: Target) {
    this.id = target.agent;
    this.#tracker = tracker;
    this.#target = target;
  }

  get approvals(): ClusterApprovals {
    return new ClusterApprovals(this.#tracker, this.id ?? '');
  }

  /** Runs one turn. Every failure, a bad option included, is a rejection. */
  run<S extends Schema | undefined = undefined>(
    message: MessageInput,
    options?: TurnOptions<S>,
  ): Promise<Outcome<OutputOf<S>>> {
    try {
      return this.#prepare(message, options).start().outcome.promise as Promise<Outcome<OutputOf<S>>>;
    } catch (error) {
      return quietRejection(error);
    }
  }

  /** Starts a turn that can be read as it streams, steered and cancelled. Throws for a bad message or option. */
  turn<S extends Schema | undefined = undefined>(
    message: MessageInput,
    options?: TurnOptions<S>,
  ): ClusterTurn<OutputOf<S>> {
    const remote = this.#prepare(message, options);
    const turn = new ClusterTurn<OutputOf<S>>(remote);
    remote.start();
    return turn;
  }

  /** Sends mail with no answer awaited: its outcome goes to its node's `turn-ended`. Throws as `turn` does. */
  tell(message: MessageInput, options?: TurnOptions): Told {
    const remote = this.#prepare(message, options);
    remote.isTold = !options?.signal && !options?.onProgress;
    const receipt = { turnId: remote.head.id, sessionId: remote.head.sessionId };
    const accepted = remote.start().accepted.promise.then(() => receipt);
    let isAwaited = false;
    accepted.catch((error) => isAwaited || warn('A message sent with tell() was not queued', error));
    return {
      ...receipt,
      // biome-ignore lint/suspicious/noThenProperty: it is meant to be awaited, and warns if its failure is not.
      then(onAccepted, onRefused) {
        isAwaited = true;
        return accepted.then(onAccepted, onRefused);
      },
    };
  }

  /**
   * Runs a turn, or joins the one that any client sent under `key`, for as long as Redis has that or its outcome. It
   * needs no session. The key must be unique in the cluster, and have no spaces.
   * @internal
   */
  async runOnce(key: string, message: MessageInput, options: TurnOptions): Promise<Outcome> {
    return this.#prepare(message, options, key).start().outcome.promise;
  }

  /**
   * Has Redis keep the outcome under `key` for only `keepMs` more.
   * @internal
   */
  release(key: string, keepMs: number): void {
    this.#tracker.afterSending(() => this.#tracker.connection.run('release', refOf(key), keepMs));
  }

  #prepare(message: MessageInput, options: TurnOptions = {}, key?: string): RemoteTurn {
    return new RemoteTurn(this.#tracker, toSubmission(this.#target, message, options, key), options);
  }
}
