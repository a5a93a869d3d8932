import { asRookeryError, fromErrorData, RookeryError, toErrorData, withDetails } from '../../protocol/errors.js';
import { invalidOption, is } from '../../protocol/options.js';
import { ignore } from '../../protocol/rejections.js';
import { noUsage, type Usage } from '../../protocol/usage.js';
import { callGuarded } from '../../protocol/warn.js';
import { checkMessageSize } from '../../supervisor/content.js';
import { cancelledBy, forgetAbort, stopOnAbort } from '../../supervisor/mail/abort-watch.js';
import { parseWith } from '../../supervisor/tools/schema.js';
import type { EventStream } from '../../supervisor/turn-events.js';
import type { Outcome, TurnEvent, TurnOptions } from '../../supervisor/turn-options.js';
import type { EventBatch, Order, Result } from '../queue/messages.js';
import { Feed } from './feed.js';
import { askNode, sendOrder } from './orders.js';
import type { Head, Submission } from './request.js';
import type { Tracker } from './tracker.js';

/** How long a turn that was stopped waits to hear how it ended. Its node may be dead, or Redis down. */
const GRACE_MS = 2000;

type Hooks = Pick<TurnOptions, 'signal' | 'timeoutMs' | 'onProgress'>;

/** A turn as one caller follows it, from the call to its one outcome. */
export class RemoteTurn {
  readonly ref: string;
  readonly head: Head;
  /** Absent for a turn that was found by its id. */
  readonly submission: Submission | undefined;
  readonly accepted = Promise.withResolvers<void>();
  readonly outcome = Promise.withResolvers<Outcome>();
  stream: EventStream | undefined;
  /** Nobody waits here for its outcome. */
  isTold = false;
  isOnBoard = false;
  isEnded = false;
  /** When it was last known not to have ended, by the wall clock, which runs on while a machine sleeps. */
  openAt = 0;
  readonly #tracker: Tracker;
  readonly #hooks: Hooks;
  #isSent: boolean;
  /** It waits for a turn that another call sent under the same id, and so is not its to stop. */
  #isRepeat = false;
  #feed: Feed | undefined;
  #result: Result | undefined;
  #isAskingAgain = false;
  #stopReason: RookeryError | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(tracker: Tracker, turn: Submission | { ref: string; head: Head }, hooks: Hooks = {}) {
    this.ref = turn.ref;
    this.head = turn.head;
    this.submission = 'job' in turn ? turn : undefined;
    this.#isSent = !this.submission;
    this.#tracker = tracker;
    this.#hooks = { ...hooks };
    this.accepted.promise.catch(ignore);
    this.outcome.promise.catch(ignore);
    if (this.#isSent) this.noteAccepted(false);
  }

  /** What a node needs if it is to publish the turn's events, once there is a reader. */
  get readOrder(): Order | undefined {
    return this.#feed && { type: 'read', client: this.#tracker.connection.id };
  }

  start(): this {
    const { signal, timeoutMs, onProgress } = this.#hooks;
    this.#tracker.add(this);
    if (onProgress) this.read();
    if (timeoutMs) this.#timer = setTimeout(() => this.stop(timedOut(timeoutMs)), timeoutMs);
    if (signal) stopOnAbort(signal, this);
    if (signal?.aborted) this.stop(cancelledBy(signal));
    return this;
  }

  /** Until this is called, no event of the turn crosses Redis. */
  read(): void {
    if (this.#feed) return;
    this.#feed = new Feed((event) => this.#emit(event));
    if (this.isEnded) void this.outcome.promise.catch(ignore).then(() => this.#endStream());
    else if (this.#isSent) this.askForEvents();
  }

  askForEvents(): void {
    const order = this.readOrder;
    if (order) this.#tracker.afterSending(() => sendOrder(this.#tracker.connection, this.ref, order));
  }

  receive(batch: EventBatch): void {
    if (!this.#feed) return;
    const hasGap = !this.#feed.take(batch);
    if (hasGap && !this.#isAskingAgain) this.askForEvents();
    this.#isAskingAgain = hasGap;
  }

  noteSending(): void {
    this.#isSent = true;
    this.openAt = Date.now();
  }

  noteAccepted(isRepeat: boolean): void {
    this.#isRepeat = isRepeat;
    this.isOnBoard = true;
    this.accepted.resolve();
    if (this.isTold) this.#end();
  }

  /** Redis no longer has the turn. Returns whether to send it again. */
  noteLoss(keepOutcomesMs: number): boolean {
    this.isOnBoard = false;
    this.#feed?.reset();
    const mayHaveRun = this.submission?.isUnrepeatable && Date.now() - this.openAt >= keepOutcomesMs;
    if (this.submission && !this.#stopReason && !mayHaveRun) return true;
    const advice = mayHaveRun
      ? `It may have run while this client was out of touch for longer than 'keepOutcomesMs', so it is not sent again.`
      : 'Its session in the store says how it ended.';
    const message = `The queue no longer has turn '${this.head.id}'. ${advice}`;
    this.fail(this.#stopReason ?? new RookeryError('TURN_NOT_FOUND', message));
    return false;
  }

  stop(reason: RookeryError): void {
    if (this.isEnded || this.#stopReason) return;
    this.#stopReason = reason;
    if (!this.#isSent) {
      this.fail(reason);
      return;
    }
    // A node keeps the turn's deadline for itself.
    const order: Order = { type: reason.code === 'TIMEOUT' ? 'expire' : 'cancel' };
    // A turn that is on its way may land after it has been given up here, and must then still be stopped.
    this.#tracker.afterSending(async () => {
      if (this.#isRepeat) this.fail(reason);
      else await sendOrder(this.#tracker.connection, this.ref, order, { error: toErrorData(reason) });
    });
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.fail(reason), GRACE_MS);
  }

  async steer(text: string): Promise<boolean> {
    if (!is.text.test(text)) throw invalidOption('turn.steer', 'the text must be a string that is not blank.');
    checkMessageSize(Buffer.byteLength(text));
    if (this.isEnded || this.#stopReason) return false;
    const ask = (): Promise<boolean> => askNode(this.#tracker.connection, this.ref, { type: 'steer', text });
    return this.#tracker.whileOpen(() => this.accepted.promise.then(ask, () => false));
  }

  settle(result: Result): void {
    if (!this.#end()) return;
    this.accepted.resolve();
    if ('error' in result) {
      const reason = this.#stopReason;
      this.#reject(reason?.code === result.error.code ? reason : fromErrorData(result.error), result.usage);
      return;
    }
    this.#validate(result.outcome).then(
      (outcome) => {
        this.#result = { ...result, outcome };
        this.outcome.resolve(outcome);
        if (this.#feed) this.#endStream();
      },
      (error) => this.#reject(error, result.outcome.usage),
    );
  }

  fail(error: RookeryError): void {
    if (!this.#end()) return;
    this.accepted.reject(error);
    this.#reject(error);
  }

  #end(): boolean {
    if (this.isEnded) return false;
    this.isEnded = true;
    clearTimeout(this.#timer);
    if (this.#hooks.signal) forgetAbort(this.#hooks.signal, this);
    this.#tracker.remove(this);
    return true;
  }

  /** A node has only the JSON Schema, which knows nothing of refinements and transforms. */
  async #validate(outcome: Outcome): Promise<Outcome> {
    const schema = this.submission?.schema;
    if (!schema) return { ...outcome, output: outcome.output };
    let verdict: Awaited<ReturnType<typeof parseWith>>;
    try {
      verdict = await parseWith(schema, outcome.reply);
    } catch (thrown) {
      throw asRookeryError(thrown, 'INVALID_OPTION', `The turn's 'output' schema is at fault`);
    }
    if (verdict.problem === undefined) return { ...outcome, output: verdict.value };
    throw new RookeryError(
      'INVALID_OUTPUT',
      `The model's answer does not fit 'output': ${verdict.problem}. A node can have it repaired only for rules that JSON Schema can state.`,
    );
  }

  #reject(reason: RookeryError, usage: Usage = noUsage()): void {
    const error = withDetails(reason, { usage, sessionId: this.head.sessionId });
    this.outcome.reject(error);
    this.stream?.end(error);
  }

  #endStream(): void {
    const result = this.#result;
    if (!result || !('outcome' in result)) return;
    this.#result = undefined;
    this.#feed?.complete(result);
    this.#emit({ type: 'done', outcome: result.outcome });
    this.stream?.end();
  }

  #emit(event: TurnEvent): void {
    this.stream?.push(event);
    if (this.#hooks.onProgress) callGuarded('onProgress', this.#hooks.onProgress, event);
  }
}

function timedOut(timeoutMs: number): RookeryError {
  return new RookeryError(
    'TIMEOUT',
    `The turn had no answer after ${timeoutMs} ms. Check that a node is alive, or raise 'timeoutMs' to wait longer.`,
  );
}
