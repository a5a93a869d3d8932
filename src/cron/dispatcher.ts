import { setImmediate as nextTurnOfLoop } from 'node:timers/promises';
import type { RookeryError } from '../protocol/errors.js';
import type { ModuleHost } from '../supervisor/modules/module.js';
import { Backlog } from './backlog.js';
import type { Catalog } from './catalog.js';
import type { Job } from './job.js';
import type { CronSettings } from './options.js';
import type { Attempt, Runner } from './runner.js';
import { nextRunOf } from './schedule.js';
import { Timetable } from './timetable.js';

const LONGEST_DORMANCY_MS = 3_600_000;
const LONGEST_RETRY_MS = 30_000;

/** Hands jobs to the runner as they fall due, a bounded number at a time, and tries again those that could not run. */
export class Dispatcher {
  readonly #host: ModuleHost;
  readonly #catalog: Catalog;
  readonly #runner: Runner;
  readonly #settings: CronSettings;
  readonly #timetable: Timetable;
  readonly #backlog: Backlog;
  /** Jobs that wait for a slot, or have one. They are not on the timetable. */
  readonly #dispatched = new Set<string>();
  /** When a job that had to wait was first found due. The wait does not make its run a missed one. */
  readonly #noticed = new Map<string, number>();

  constructor(host: ModuleHost, catalog: Catalog, runner: Runner, settings: CronSettings) {
    this.#host = host;
    this.#catalog = catalog;
    this.#runner = runner;
    this.#settings = settings;
    this.#backlog = new Backlog(settings.concurrency, async (name) => {
      const retryAt = await this.#attempt(name);
      this.#dispatched.delete(name);
      this.#plan(name, retryAt);
    });
    this.#timetable = new Timetable({
      keepAlive: settings.keepAlive,
      onDue: (name) => this.#dispatch(name),
      onClockSetBack: () => catalog.review(),
    });
  }

  /** It goes on until the module closes. */
  async start(): Promise<void> {
    const { runtime, closing } = this.#host;
    if (closing.aborted) return;
    const wake = ({ agentId }: { agentId: string }): void => {
      for (const name of this.#catalog.namesOf(agentId)) this.#plan(name);
    };
    runtime.events.on('agent-created', wake);
    const stop = (): void => {
      runtime.events.off('agent-created', wake);
      this.#timetable.clear();
      this.#backlog.close();
    };
    closing.addEventListener('abort', stop, { once: true });
    this.#catalog.onChange = (name) => this.#plan(name);
    await this.#catalog.review();
  }

  #plan(name: string, retryAt?: number): void {
    if (this.#dispatched.has(name) || this.#host.closing.aborted) return;
    const job = this.#catalog.get(name);
    const dueAt = job && nextRunOf(job);
    const isOwed = dueAt !== undefined && dueAt <= Date.now();
    if (!isOwed) this.#noticed.delete(name);
    this.#timetable.set(name, isOwed ? (retryAt ?? dueAt) : dueAt);
  }

  #dispatch(name: string): void {
    const { agent } = this.#catalog.get(name) as Job;
    this.#dispatched.add(name);
    if (!this.#noticed.has(name)) this.#noticed.set(name, Date.now());
    this.#backlog.add(agent, name);
  }

  /** Gives the time to try again, should the run still be owed. Never rejects. */
  async #attempt(name: string): Promise<number | undefined> {
    const { closing } = this.#host;
    // An attempt may end with no I/O, and a long line of those would starve the host.
    await nextTurnOfLoop();
    if (closing.aborted) return undefined;
    let attempt: Attempt;
    try {
      attempt = await this.#runner.runDue(name, this.#noticed.get(name) as number);
    } catch (thrown) {
      if (!closing.aborted) this.#runner.warnOnce(name, thrown as RookeryError);
      return this.#backOff(name, LONGEST_RETRY_MS);
    }
    if (attempt === 'busy') return Date.now() + this.#settings.pollMs;
    this.#noticed.delete(name);
    const agent = this.#catalog.get(name)?.agent;
    // An agent that is registered wakes its jobs, but nothing tells when `resolveAgent` would find one.
    const isDormant = attempt === 'absent' && agent && !this.#host.runtime.getAgent(agent);
    return isDormant ? this.#backOff(name, LONGEST_DORMANCY_MS) : undefined;
  }

  /** Waits as long again as the run is late, but not past the job's next time. */
  #backOff(name: string, longestMs: number): number | undefined {
    const job = this.#catalog.get(name);
    if (!job) return undefined;
    const now = Date.now();
    const waitMs = Math.min(Math.max(now - (nextRunOf(job) ?? now), this.#settings.pollMs), longestMs);
    return Math.min(now + waitMs, nextRunOf(job, now) ?? Infinity);
  }
}
