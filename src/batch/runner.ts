import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Outcome, RookeryError, Runtime, type Usage } from '../index.js';
import { asRookeryError } from '../protocol/errors.js';
import { costOf } from '../protocol/usage.js';
import { blameFor, blameForProbe, isRefusal } from './blame.js';
import { likelyUsage } from './forecast.js';
import type { Ending, Journal, StoredRow, Tally } from './journal.js';
import { Lane } from './lane.js';
import type { BatchOptions, BatchProgress } from './options.js';
import { namesOtherModel, type RowRequest, type Task } from './task.js';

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
    const pausedBy = this.#outage?.reason;
    return { total: this.#total, ok: ok + cutShort, failed, resumed: this.#resumed, cutShort, usage, pausedBy };
  }

  get #remaining(): number {
    return this.#total - this.#tally.ok - this.#tally.cutShort - this.#tally.failed;
  }

  /** Resolves to what stopped the job, if any row is left. */
  async run(): Promise<RookeryError | undefined> {
    if (this.#remaining === 0) return;
    await this.#report();
    const { provider, concurrency = 32, maxCostUsd, signal } = this.#options;
    const spent = this.#journal.account.balance.usage.costUsd ?? 0;
    await using runtime = await Runtime.start({
      provider,
      maxActiveTurns: concurrency,
      budget: maxCostUsd === undefined ? undefined : { maxCostUsd: Math.max(0, maxCostUsd - spent) },
      allowMultiple: true,
    });
    const laneCount = Math.min(concurrency, this.#remaining);
    const lanes = Array.from({ length: laneCount }, (_, index) => new Lane(runtime, index, this.#options));

    const stop = this.#stop;
    // Disposal awaits this same closing, and so reports its failure.
    const drain = (): void => void runtime.close({ drainMs: DRAIN_MS }).catch(() => {});
    const interrupt = (): void => {
      stop.abort(new RookeryError('CANCELLED', 'The job was interrupted.'));
      drain();
    };
    // At the cap, what is in flight has been paid for, and nothing else can start.
    stop.signal.addEventListener('abort', () => stop.signal.reason.code !== 'BUDGET_EXCEEDED' && drain());
    signal?.addEventListener('abort', interrupt);
    if (signal?.aborted) interrupt();

    const ended = new AbortController();
    const reporting = this.#guard(this.#keepReporting(ended.signal));
    const rows = this.#journal.pending(this.#total);
    await Promise.all(lanes.map((lane) => this.#guard(this.#work(lane, rows))));
    this.#outage = undefined;
    ended.abort();
    await reporting;
    signal?.removeEventListener('abort', interrupt);
    return this.#remaining > 0 ? this.#explain(stop.signal.reason) : undefined;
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

  async #keepReporting(ended: AbortSignal): Promise<void> {
    for (let isRunning = true; isRunning; await this.#report()) {
      isRunning = await sleep(REPORT_EVERY_MS, true, { signal: ended }).catch(() => false);
    }
  }

  async #work(lane: Lane, rows: Iterator<StoredRow>): Promise<void> {
    while (!this.#stop.signal.aborted) {
      const { done, value: row } = rows.next();
      if (done) return;
      await this.#settle(lane, row);
    }
  }

  /** Tries a row until it has a result, or the job stops. */
  async #settle(lane: Lane, [number, id, json]: StoredRow): Promise<void> {
    const input = JSON.parse(json);
    for (let strikes = 0; !this.#stop.signal.aborted; ) {
      let request: RowRequest | undefined;
      let error: RookeryError;
      try {
        request = this.#task.request(input);
        const outcome = await this.#ask(lane, request, { id, input });
        this.#noteAnswer();
        const ending = outcome.finishReason === 'stop' ? 'ok' : 'cutShort';
        return this.#finish(number, ending, this.#task.answered(id, outcome), outcome.usage);
      } catch (thrown) {
        error = asRookeryError(thrown, 'INTERNAL', 'The row failed');
      }

      await this.#journal.record(error.usage);
      const blame = blameFor(error, request !== undefined && namesOtherModel(request, this.#options.provider));
      if (blame === 'refusal') this.#outage = undefined;
      if (blame === 'unclear' || (blame === 'refusal' && ++this.#refusals > MAX_REFUSALS)) {
        if (!(await this.#awaitServer(lane, error, request?.options?.model))) return;
      }
      if (blame === 'job') this.#stop.abort(error);
      else if (blame === 'outage') await this.#pause(error);
      else if (blame !== 'unclear' || ++strikes === MAX_STRIKES) {
        this.firstFailure ??= { id, error };
        return this.#finish(number, 'failed', this.#task.failed(id, error));
      }
    }
  }

  /** Under a cap, what a row is likely to cost is journalled first, in case the process dies before it is known. */
  async #ask(lane: Lane, request: RowRequest, context: unknown): Promise<Outcome> {
    const { maxCostUsd, provider } = this.#options;
    if (maxCostUsd === undefined || !provider.price) return lane.ask(request, context);
    const unstake = this.#journal.account.stake(costOf(likelyUsage(request, this.#options), provider.price));
    try {
      await this.#journal.record(undefined);
      return await lane.ask(request, context);
    } finally {
      unstake();
    }
  }

  /** Probes until the server shows that it works, so that `error` may be the row's. False if the job stops first. */
  async #awaitServer(lane: Lane, error: RookeryError, model: string | undefined): Promise<boolean> {
    while (!this.#stop.signal.aborted) {
      // A model that a row names can be down by itself. If it is refused, only that row is to blame.
      const result = await lane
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

  /** Holds one lane, for longer as the outage goes on, or stops the job if it has gone on too long. */
  async #pause(error: RookeryError): Promise<void> {
    const { signal } = this.#stop;
    if (signal.aborted) return;
    this.#outage ??= { since: performance.now(), reason: error.message };
    const lastedMs = performance.now() - this.#outage.since;
    const patienceMs = this.#hasBeenAnswered || BUSY_STATUSES.includes(error.status ?? 0) ? Infinity : FIRST_CONTACT_MS;
    if (lastedMs >= Math.min(patienceMs, this.#options.maxPauseMs ?? 3_600_000)) return this.#stop.abort(error);
    await sleep(Math.min(PAUSE_MS.least + lastedMs / 4, PAUSE_MS.most), undefined, { signal }).catch(() => {});
  }

  /** The runtime knows only of this run's share of the cap. */
  #explain(reason: RookeryError): RookeryError {
    if (reason.code !== 'BUDGET_EXCEEDED') return reason;
    const spent = Number((this.#journal.account.balance.usage.costUsd ?? 0).toPrecision(4));
    return new RookeryError(
      reason.code,
      `The job has spent $${spent} of $${this.#options.maxCostUsd}, and the rest cannot pay for the next row. Raise --max-cost.`,
    );
  }
}
