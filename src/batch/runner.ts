import { setMaxListeners } from 'node:events';
import { type Outcome, RookeryError, type Usage } from '../index.js';
import { asRookeryError } from '../protocol/errors.js';
import { pause } from '../protocol/pause.js';
import { costOf } from '../protocol/usage.js';
import { blameFor, blameForProbe, isRefusal } from './blame.js';
import { likelyUsage } from './forecast.js';
import type { Ending, Journal, StoredRow, Tally } from './journal.js';
import type { BatchOptions, BatchProgress } from './options.js';
import { namesOtherModel, type RowRequest, type Task } from './task.js';
import { openLocalVenue } from './venue/local.js';
import { isTurnsOwnBudget } from './venue/purse.js';
import { DEFAULT_CONCURRENCY, type Row, type Venue } from './venue/venue.js';

/** How often a row may fail unclearly. Between its tries, the server has always answered a probe. */
const MAX_STRIKES = 3;
/** After this many refusals with no answer between them, the key or the model is in doubt. */
const MAX_REFUSALS = 3;
const REPORT_EVERY_MS = 250;
/** How long rows in flight may go on once the job is stopping. */
const DRAIN_MS = 3000;
/** A server that has never answered is more likely a wrong address than an outage. */
const FIRST_CONTACT_MS = 20_000;
/** These come from a server that is there, and asks for time. */
const BUSY_STATUSES = [429, 503, 529];
const DEFAULT_MAX_PAUSE_MS = 3_600_000;
const PAUSE_MS = { least: 500, most: 15_000 };

/** Sends every row that has no result, and journals what comes back. */
export class Runner {
  firstFailure: { id: string; error: RookeryError } | undefined;
  readonly #journal: Journal;
  readonly #task: Task;
  readonly #options: BatchOptions;
  readonly #total: number;
  readonly #tally: Tally;
  readonly #resumed: number;
  /** Its reason is why the job stopped. */
  readonly #stop = new AbortController();
  #outage: { since: number; reason: string } | undefined;
  /** What the venue says is in the way of every row. */
  #obstacle: { since: number; reason: string } | undefined;
  #hasBeenAnswered = false;
  #refusals = 0;

  constructor(journal: Journal, task: Task, total: number, options: BatchOptions) {
    this.#journal = journal;
    this.#task = task;
    this.#options = options;
    this.#total = total;
    this.#tally = journal.tally(total);
    this.#resumed = this.#tally.ok + this.#tally.cutShort;
    setMaxListeners(0, this.#stop.signal);
  }

  get progress(): BatchProgress {
    const { ok, cutShort, failed } = this.#tally;
    const { inputTokens, outputTokens, costUsd } = this.#journal.account.balance.usage;
    const usage = { inputTokens, outputTokens, costUsd };
    const pausedBy = (this.#obstacle ?? this.#outage)?.reason;
    return { total: this.#total, ok: ok + cutShort, failed, resumed: this.#resumed, cutShort, usage, pausedBy };
  }

  get #remaining(): number {
    return this.#total - this.#tally.ok - this.#tally.cutShort - this.#tally.failed;
  }

  /** Resolves to what stopped the job, if any row is left. */
  async run(): Promise<RookeryError | undefined> {
    if (this.#remaining === 0) return;
    await this.#report();
    const { concurrency = DEFAULT_CONCURRENCY, signal } = this.#options;
    await using venue = await this.#openVenue();

    const stop = this.#stop;
    const interrupt = (): void => this.#halt(venue, new RookeryError('CANCELLED', 'The job was interrupted.'));
    // At the cap, what is in flight has been paid for, and nothing else can start.
    stop.signal.addEventListener('abort', () => stop.signal.reason.code !== 'BUDGET_EXCEEDED' && venue.drain(DRAIN_MS));
    signal?.addEventListener('abort', interrupt);
    if (signal?.aborted) interrupt();

    const ended = new AbortController();
    const reporting = this.#guard(this.#keepReporting(venue, ended.signal));
    const rows = this.#journal.pending(this.#total);
    const length = Math.min(concurrency, this.#remaining);
    await Promise.all(Array.from({ length }, () => this.#guard(this.#work(venue, rows))));
    if (this.#remaining === 0) this.#outage = this.#obstacle = undefined;
    ended.abort();
    await reporting;
    signal?.removeEventListener('abort', interrupt);
    return this.#remaining > 0 ? this.#explain(stop.signal.reason) : undefined;
  }

  async #openVenue(): Promise<Venue> {
    const { queue, maxCostUsd } = this.#options;
    const spent = this.#journal.account.balance.usage.costUsd ?? 0;
    const allowanceUsd = maxCostUsd === undefined ? undefined : Math.max(0, maxCostUsd - spent);
    if (queue === undefined) return openLocalVenue(this.#options, allowanceUsd);
    const { QueueVenue } = await import('./venue/queue.js');
    return QueueVenue.open(queue, this.#options, this.#journal, allowanceUsd);
  }

  /** Ends what is in flight, even if the job is stopping already and would have let it finish. */
  #halt(venue: Venue, reason: RookeryError): void {
    this.#stop.abort(reason);
    venue.drain(DRAIN_MS);
  }

  #guard(work: Promise<void>): Promise<void> {
    return work.catch((thrown) => this.#stop.abort(asRookeryError(thrown, 'INTERNAL', 'The job failed')));
  }

  /** A row is counted for others to see only once it is on the disk. */
  async #report(): Promise<void> {
    const { progress } = this;
    await this.#journal.sync();
    this.#options.onProgress?.(progress);
  }

  async #keepReporting(venue: Venue, ended: AbortSignal): Promise<void> {
    for (let isRunning = true; isRunning; await this.#report()) {
      isRunning = await pause(REPORT_EVERY_MS, ended);
      if (isRunning) this.#noteObstacle(venue);
    }
  }

  #noteObstacle(venue: Venue): void {
    const { obstacle } = venue;
    const now = performance.now();
    const since = this.#obstacle?.since ?? now;
    this.#obstacle = obstacle && { since, reason: obstacle.message };
    if (obstacle && now - since >= (this.#options.maxPauseMs ?? DEFAULT_MAX_PAUSE_MS)) this.#halt(venue, obstacle);
  }

  async #work(venue: Venue, rows: Iterator<StoredRow>): Promise<void> {
    while (!this.#stop.signal.aborted) {
      const { done, value: row } = rows.next();
      if (done) return;
      await this.#settle(venue, row);
    }
  }

  /** Tries a row until it has a result, or the job stops. */
  async #settle(venue: Venue, [number, id, json]: StoredRow): Promise<void> {
    const row = { number, id, input: JSON.parse(json) };
    for (let strikes = 0; !this.#stop.signal.aborted;) {
      let request: RowRequest | undefined;
      let error: RookeryError;
      try {
        request = this.#task.request(row.input);
        const outcome = await this.#ask(venue, request, row);
        this.#noteAnswer();
        const ending = outcome.finishReason === 'stop' ? 'ok' : 'cutShort';
        return this.#finish(number, ending, this.#task.answered(id, outcome), outcome.usage).then(() =>
          venue.release?.(row),
        );
      } catch (thrown) {
        error = asRookeryError(thrown, 'INTERNAL', 'The row failed');
      }

      await this.#journal.recordFailedTry(number, error.usage);
      venue.release?.(row);
      const blame = blameFor(error, {
        hasOwnModel: request !== undefined && namesOtherModel(request, this.#options),
        isRemote: this.#options.queue !== undefined,
      });
      if (blame === 'refusal') this.#outage = undefined;
      if (blame === 'unclear' || (blame === 'refusal' && ++this.#refusals > MAX_REFUSALS)) {
        if (!(await this.#awaitServer(venue, error, request?.options?.model))) return;
      }
      if (blame === 'job') this.#stop.abort(error);
      else if (blame === 'outage') await this.#pause(error);
      else if (blame !== 'unclear' || ++strikes === MAX_STRIKES) {
        this.firstFailure ??= { id, error };
        return this.#finish(number, 'failed', this.#task.failed(id, error));
      }
    }
  }

  /**
   * Under a cap, what a row is likely to cost is journalled first, in case the process dies before it is known. A queue
   * needs none of that, since it keeps the outcome for the next run.
   */
  async #ask(venue: Venue, request: RowRequest, row: Row): Promise<Outcome> {
    const { maxCostUsd, provider } = this.#options;
    if (maxCostUsd === undefined || !provider?.price) return venue.ask(request, row);
    const unstake = this.#journal.account.stake(costOf(likelyUsage(request, this.#options), provider.price));
    try {
      await this.#journal.record(undefined);
      return await venue.ask(request, row);
    } finally {
      unstake();
    }
  }

  /** Probes until the server shows that it works, so that `error` may be the row's. False if the job stops first. */
  async #awaitServer(venue: Venue, error: RookeryError, model: string | undefined): Promise<boolean> {
    while (!this.#stop.signal.aborted) {
      // A model that a row names can be down by itself. If it is refused, only that row is to blame.
      const result = await venue
        .probe(isRefusal(error) ? undefined : model)
        .catch((thrown) => asRookeryError(thrown, 'INTERNAL', 'The probe failed'));
      await this.#journal.record(result.usage);
      if (!(result instanceof RookeryError)) {
        this.#noteAnswer();
        return true;
      }
      const blame = blameForProbe(result, error);
      if (blame === 'row') return true;
      if (blame === 'job') this.#stop.abort(result);
      else await this.#pause(result);
    }
    return false;
  }

  #noteAnswer(): void {
    this.#outage = undefined;
    this.#hasBeenAnswered = true;
    this.#refusals = 0;
  }

  async #finish(number: number, ending: Ending, result: string, usage?: Usage): Promise<void> {
    await this.#journal.record(usage, [number, ending, result]);
    this.#tally[ending]++;
  }

  /** Holds one row, for longer as the outage goes on, or stops the job if it has gone on too long. */
  async #pause(error: RookeryError): Promise<void> {
    const { signal } = this.#stop;
    if (signal.aborted) return;
    this.#outage ??= { since: performance.now(), reason: error.message };
    const lastedMs = performance.now() - this.#outage.since;
    const patienceMs = this.#hasBeenAnswered || BUSY_STATUSES.includes(error.status ?? 0) ? Infinity : FIRST_CONTACT_MS;
    if (lastedMs >= Math.min(patienceMs, this.#options.maxPauseMs ?? DEFAULT_MAX_PAUSE_MS))
      return this.#stop.abort(error);
    await pause(Math.min(PAUSE_MS.least + lastedMs / 4, PAUSE_MS.most), signal);
  }

  /** The venue knows only of this run's share of the cap. A node's own budget speaks for itself. */
  #explain(reason: RookeryError): RookeryError {
    const isCap = this.#options.queue === undefined ? reason.code === 'BUDGET_EXCEEDED' : isTurnsOwnBudget(reason);
    if (!isCap) return reason;
    const spent = Number((this.#journal.account.balance.usage.costUsd ?? 0).toPrecision(4));
    return new RookeryError(
      reason.code,
      `The job has spent $${spent} of $${this.#options.maxCostUsd}, and the rest cannot pay for the next row. Raise --max-cost.`,
    );
  }
}
