import { randomUUID } from 'node:crypto';
import type { ClusterAgent } from '../../cluster/client/agent.js';
import { Cluster } from '../../cluster/client/cluster.js';
import { digest } from '../../cluster/job.js';
import { type Outcome, RookeryError, type TurnOptions } from '../../index.js';
import { pause } from '../../protocol/pause.js';
import { endsWithin } from '../../protocol/waits.js';
import type { Journal } from '../journal.js';
import type { BatchOptions } from '../options.js';
import type { RowRequest } from '../task.js';
import { Purse } from './purse.js';
import { DEFAULT_CONCURRENCY, PROBE, type Row, turnOptionsFor, type Venue } from './venue.js';

/** How long Redis keeps an outcome that no journal has: the time that there is to resume without paying again. */
const KEEP_MS = 7 * 24 * 3_600_000;
/** And one that a journal has, which is on its disk well within this. */
const KEEP_RELEASED_MS = 10_000;
const LOOK_EVERY_MS = 1000;
const LOOK_TIMEOUT_MS = 3000;

/**
 * Rows run on a cluster's nodes, as turns with no session. A try is sent under a key that follows from the journal, so
 * a run that comes after a killed one joins the turns that were in flight, or finds their outcomes.
 */
export class QueueVenue implements Venue {
  obstacle: RookeryError | undefined;
  readonly #cluster: Cluster;
  readonly #journal: Journal;
  readonly #options: BatchOptions;
  /** Names the job and its settings. */
  readonly #job: string;
  readonly #purse: Purse | undefined;
  /** What the rows' tries that are not yet released were sent under. */
  readonly #keys = new Map<Row, string[]>();
  readonly #ended = new AbortController();
  #drainTimer: NodeJS.Timeout | undefined;

  static async open(queue: string, options: BatchOptions, journal: Journal, allowanceUsd?: number): Promise<Venue> {
    const cluster = await Cluster.connect({ queue, prefix: options.prefix, keepOutcomesMs: KEEP_MS });
    try {
      if (!journal.get('id')) journal.set('id', randomUUID());
      await journal.sync();
      return new QueueVenue(cluster, options, journal, allowanceUsd);
    } catch (error) {
      await cluster.close();
      throw error;
    }
  }

  private constructor(cluster: Cluster, options: BatchOptions, journal: Journal, allowanceUsd?: number) {
    const { concurrency = DEFAULT_CONCURRENCY } = options;
    this.#cluster = cluster;
    this.#journal = journal;
    this.#options = options;
    this.#job = digest(JSON.stringify([journal.get('id'), journal.get('settings')]));
    const mayWrite = options.agent !== undefined && options.access?.tier !== 'readonly';
    this.#purse = allowanceUsd === undefined ? undefined : new Purse(allowanceUsd, concurrency, mayWrite);
    void this.#keepLooking();
  }

  ask(request: RowRequest, row: Row): Promise<Outcome> {
    const { number, id, input } = row;
    const turn = turnOptionsFor(request, this.#options);
    if (this.#options.agent) Object.assign(turn, { instructions: request.systemPrompt, context: { id, input } });
    const name = digest(this.#job, JSON.stringify([number, this.#journal.failedTries(number), input]));
    const keys: string[] = [];
    this.#keys.set(row, keys);
    const agent = this.#agentFor(request.systemPrompt);
    return this.#send('row', turn, (options) => {
      const key = `${name}-${keys.length}`;
      keys.push(key);
      return agent.runOnce(key, request.message, options);
    });
  }

  release(row: Row): void {
    for (const key of this.#keys.get(row) ?? []) this.#agentFor().release(key, KEEP_RELEASED_MS);
    this.#keys.delete(row);
  }

  probe(model: string | undefined): Promise<Outcome> {
    const agent = this.#agentFor();
    return this.#send('probe', { ...PROBE.options, model, allowTools: [] }, (options) => {
      const key = randomUUID();
      return agent.runOnce(key, PROBE.message, options).finally(() => agent.release(key, KEEP_RELEASED_MS));
    });
  }

  drain(drainMs: number): void {
    // With nothing to run them, the turns in flight have nothing to wait for.
    this.#drainTimer ??= setTimeout(() => this.#ended.abort(), this.obstacle ? 0 : drainMs);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearTimeout(this.#drainTimer);
    this.#ended.abort();
    await this.#cluster.close();
  }

  #agentFor(systemPrompt?: string): ClusterAgent {
    const { agent } = this.#options;
    return agent ? this.#cluster.agent(agent) : this.#cluster.anonymous({ systemPrompt });
  }

  #send(kind: 'row' | 'probe', turn: TurnOptions, run: (options: TurnOptions) => Promise<Outcome>): Promise<Outcome> {
    const { model, access } = this.#options;
    const options = { ...turn, model: turn.model ?? model, access, signal: this.#ended.signal };
    if (!this.#purse) return run(options);
    return this.#purse.spend(async (budget) => {
      if (this.#drainTimer) throw new RookeryError('CANCELLED', 'The job stopped before the row was sent.');
      return run({ ...options, budget });
    }, kind === 'row');
  }

  async #keepLooking(): Promise<void> {
    const { signal } = this.#ended;
    const note = (problem: string | undefined): void => {
      const where = `The queue at ${new URL(this.#options.queue as string).host}`;
      this.obstacle = problem ? new RookeryError('BACKEND_UNAVAILABLE', `${where} ${problem}`) : undefined;
    };
    while (!signal.aborted) {
      const looked = this.#cluster.stats().then(
        ({ nodes }) => note(nodes > 0 ? undefined : 'has no nodes alive. Start one with `rookery worker`.'),
        (error) => note(`cannot be used. ${error.message}`),
      );
      if (!(await endsWithin(looked, LOOK_TIMEOUT_MS))) note('does not answer.');
      await looked;
      await pause(LOOK_EVERY_MS, signal);
    }
  }
}
