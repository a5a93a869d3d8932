import { warn } from '../protocol/warn.js';
import { ChangeLog } from '../store/change-log.js';
import { Leases } from '../store/leases.js';
import type { ModuleHost } from '../supervisor/modules/module.js';
import { forEachJob } from './bulk.js';
import { Catalog } from './catalog.js';
import { Dispatcher } from './dispatcher.js';
import type { Job, JobInfo, Run, Task } from './job.js';
import {
  type CronSettings,
  checkJobName,
  checkJobOptions,
  checkListOptions,
  type JobListOptions,
  type JobOptions,
  type JobRequest,
  toJobRequest,
} from './options.js';
import { JobRecords } from './records.js';
import { jobNotFound, Runner } from './runner.js';
import { nextRunOf } from './schedule.js';

const PAGE_SIZE = 1000;

export interface Jobs {
  /** Adds a job, or replaces the one of that name. It resolves once the job is stored. */
  set(job: JobOptions): Promise<JobInfo>;
  /** In order of name. */
  list(options?: JobListOptions): Promise<JobInfo[]>;
  /** Removes a job and its history, and resolves to whether there was one. A run that is under way goes on. */
  remove(name: string): Promise<boolean>;
  /**
   * Runs a job now, or as soon as its current run has ended: `signal` gives up that wait. A turn that fails gives a
   * `failed` run, and no rejection.
   */
  run(name: string, options?: { signal?: AbortSignal | undefined }): Promise<Run>;
  /** The job's latest runs, newest first. */
  history(name: string): Promise<Run[]>;
}

function describe(job: Job, task: Task): JobInfo {
  const { name, agent, schedule, timezone, isDeclared } = job;
  return { name, agent, schedule, timezone, ...task, isDeclared, nextRunAt: nextRunOf(job) ?? null };
}

/** The jobs of one runtime, and the parts that keep and run them. */
export class CronService implements Jobs {
  readonly #host: ModuleHost;
  readonly #settings: CronSettings;
  readonly #records: JobRecords;
  readonly #catalog: Catalog;
  readonly #runner: Runner;
  /** A folder is locked by its one runtime. Any other store may be in use by several. */
  readonly #isShared: boolean;
  #syncTimer: NodeJS.Timeout | undefined;

  constructor(host: ModuleHost, settings: CronSettings) {
    const { store } = host;
    this.#host = host;
    this.#settings = settings;
    this.#isShared = host.dir === undefined;
    this.#records = new JobRecords(store);
    this.#catalog = new Catalog(
      this.#records,
      this.#isShared ? new ChangeLog(store, 'cron') : undefined,
      settings.historySize,
    );
    const leases = this.#isShared ? new Leases(store, 'cron', settings.leaseMs) : undefined;
    this.#runner = new Runner(host, this.#catalog, leases, settings.pollMs);
  }

  async start(isOneShot: boolean): Promise<void> {
    await this.#catalog.load();
    if (this.#settings.declared) await this.#declare(this.#settings.declared);
    if (isOneShot) return;
    await new Dispatcher(this.#host, this.#catalog, this.#runner, this.#settings).start();
    if (this.#isShared) this.#syncLater(false);
  }

  async stop(): Promise<void> {
    clearTimeout(this.#syncTimer);
    await this.#runner.stop();
    await this.#catalog.settled();
  }

  async purge(agent: string): Promise<void> {
    await this.#catalog.sync();
    await forEachJob(this.#catalog.namesOf(agent), (name) => this.#catalog.remove(name, (job) => job.agent === agent));
  }

  async set(options: JobOptions): Promise<JobInfo> {
    checkJobOptions(options);
    const request = toJobRequest(options, this.#settings.timezone, false);
    return describe(await this.#catalog.set(request), request.task);
  }

  async list(options: JobListOptions = {}): Promise<JobInfo[]> {
    checkListOptions(options);
    const { limit = Infinity } = options;
    const infos: JobInfo[] = [];
    for await (const names of this.#pagesOfNames(options, Math.min(PAGE_SIZE, limit))) {
      const page = await Promise.all(names.map((name) => this.#describe(name)));
      infos.push(...page.filter((info) => info !== undefined));
      if (infos.length >= limit) break;
    }
    return infos.slice(0, limit);
  }

  async remove(name: string): Promise<boolean> {
    checkJobName('cron.remove', name);
    return this.#catalog.remove(name);
  }

  async run(name: string, { signal }: { signal?: AbortSignal | undefined } = {}): Promise<Run> {
    checkJobName('cron.run', name);
    return this.#runner.runNow(name, signal);
  }

  async history(name: string): Promise<Run[]> {
    checkJobName('cron.history', name);
    const job = await this.#catalog.current(name);
    if (!job) throw jobNotFound(name);
    return this.#records.history(job);
  }

  async *#pagesOfNames({ agent, after }: JobListOptions, size: number): AsyncGenerator<string[]> {
    if (!agent) return yield* this.#records.pagesOfNames(after, size);
    await this.#catalog.sync();
    const names = [...this.#catalog.namesOf(agent)].filter((name) => name > (after ?? '')).sort();
    for (let from = 0; from < names.length; from += size) yield names.slice(from, from + size);
  }

  async #describe(name: string): Promise<JobInfo | undefined> {
    const job = await this.#catalog.current(name);
    const task = job && (await this.#catalog.taskOf(job));
    return job && task && describe(job, task);
  }

  async #declare(requests: JobRequest[]): Promise<void> {
    await forEachJob(requests, (request) => this.#catalog.set(request));
    const names = new Set(requests.map(({ timing }) => timing.name));
    const dropped = [...this.#catalog.all()].filter(({ name, isDeclared }) => isDeclared && !names.has(name));
    await forEachJob(dropped, ({ name }) => this.#catalog.remove(name, (job) => job.isDeclared));
  }

  #syncLater(isFailing: boolean): void {
    if (this.#host.closing.aborted) return;
    const onFailure = (thrown: unknown): void => {
      if (!isFailing) warn('Cron could not read what other runtimes have changed, and will keep trying', thrown);
      this.#syncLater(true);
    };
    const sync = () => this.#catalog.sync().then(() => this.#syncLater(false), onFailure);
    this.#syncTimer = setTimeout(sync, this.#settings.pollMs).unref();
  }
}
