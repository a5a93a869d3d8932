import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Outcome, RookeryError, Runtime } from '../index.js';
import { asRookeryError } from '../protocol/errors.js';
import { blameFor } from './blame.js';
import type { Ending, Journal, StoredRow, Tally } from './journal.js';
import { Lane } from './lane.js';
import type { BatchOptions, BatchProgress } from './options.js';
import type { RowRequest, Task } from './task.js';

/** A row whose failure is unclear is put off to the next pass over the rows, and fails in the last. */
const PASSES = 3;
const REPORT_EVERY_MS = 250;
/** How long rows in flight may go on once the job is stopping. */
const DRAIN_MS = 3000;
/** A server that has never answered is more likely a wrong address than an outage. */
const FIRST_CONTACT_MS = 20_000;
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
    const { inputTokens, outputTokens, costUsd } = this.#journal.usage;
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
    const spent = this.#journal.usage.costUsd ?? 0;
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
    for (let pass = 1; pass <= PASSES && this.#remaining > 0 && !stop.signal.aborted; pass++) {
      const rows = this.#journal.pending(this.#total);
      await Promise.all(lanes.map((lane) => this.#guard(this.#work(lane, rows, pass === PASSES))));
    }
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

  async #work(lane: Lane, rows: Iterator<StoredRow>, isLastPass: boolean): Promise<void> {
    while (!this.#stop.signal.aborted) {
      const { done, value: row } = rows.next();
      if (done) return;
      while ((await this.#attempt(lane, row, isLastPass)) === 'again' && !this.#stop.signal.aborted);
    }
  }

  async #attempt(lane: Lane, [number, id, json]: StoredRow, isLastPass: boolean): Promise<'again' | undefined> {
    const input = JSON.parse(json);
    let request: RowRequest | undefined;
    let outcome: Outcome;
    let result: string;
    try {
      request = this.#task.request(input);
      outcome = await lane.ask(request, { id, input });
      result = this.#task.answered(id, outcome);
    } catch (thrown) {
      const error = asRookeryError(thrown, 'INTERNAL', 'The row failed');
      const blame = blameFor(error, request?.options?.model !== undefined);
      if (blame === 'row' || (blame === 'unclear' && isLastPass)) {
        if (blame === 'row' && error.status !== undefined) this.#outage = undefined;
        this.firstFailure ??= { id, error };
        await this.#finish(number, 'failed', this.#task.failed(id, error), error);
        return;
      }
      if (blame === 'job') this.#stop.abort(error);
      await this.#journal.record(error.usage);
      await this.#pause(error, blame === 'network' && !this.#hasBeenAnswered ? FIRST_CONTACT_MS : Infinity);
      return blame === 'network' ? 'again' : undefined;
    }
    this.#outage = undefined;
    this.#hasBeenAnswered = true;
    await this.#finish(number, outcome.finishReason === 'stop' ? 'ok' : 'cutShort', result, outcome);
  }

  async #finish(number: number, ending: Ending, result: string, { usage }: Outcome | RookeryError): Promise<void> {
    await this.#journal.record(usage, [number, ending, result]);
    this.#tally[ending]++;
  }

  /** Holds one lane, for longer as the outage goes on, or stops the job if it has gone on too long. */
  async #pause(error: RookeryError, patienceMs: number): Promise<void> {
    const { signal } = this.#stop;
    if (signal.aborted) return;
    this.#outage ??= { since: performance.now(), reason: error.message };
    const lastedMs = performance.now() - this.#outage.since;
    if (lastedMs >= Math.min(patienceMs, this.#options.maxPauseMs ?? 3_600_000)) return this.#stop.abort(error);
    await sleep(Math.min(PAUSE_MS.least + lastedMs / 4, PAUSE_MS.most), undefined, { signal }).catch(() => {});
  }

  /** The runtime knows only of this run's share of the cap. */
  #explain(reason: RookeryError): RookeryError {
    if (reason.code !== 'BUDGET_EXCEEDED') return reason;
    const spent = Number((this.#journal.usage.costUsd ?? 0).toPrecision(4));
    return new RookeryError(
      reason.code,
      `The job has spent $${spent} of $${this.#options.maxCostUsd}, and the rest cannot pay for the next row. Raise --max-cost.`,
    );
  }
}
