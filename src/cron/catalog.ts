import pLimit from 'p-limit';
import { KeyedSequence } from '../protocol/keyed-sequence.js';
import { ignore } from '../protocol/rejections.js';
import type { ChangeLog } from '../store/change-log.js';
import { forEachJob, inSlices } from './bulk.js';
import { type Job, planOf, type Run, type Task } from './job.js';
import type { JobRequest } from './options.js';
import type { JobRecords } from './records.js';
import { neverFires, nextRunOf } from './schedule.js';

/** A clock that is set back by more than this was wrong before. One set back by less is waited out. */
const CORRECTION_MS = 3 * 3_600_000;
const EDITS_AT_ONCE = 256;

/** Every job, in memory and in the store. With `changes`, other runtimes write to that store too. */
export class Catalog {
  /** Told when a job has come, changed or gone. */
  onChange: (name: string) => void = ignore;
  readonly #records: JobRecords;
  readonly #changes: ChangeLog | undefined;
  readonly #historySize: number;
  readonly #jobs = new Map<string, Job>();
  readonly #namesByAgent = new Map<string, Set<string>>();
  readonly #edits = new KeyedSequence();
  readonly #editing = pLimit(EDITS_AT_ONCE);
  readonly #syncing = pLimit(1);

  constructor(records: JobRecords, changes: ChangeLog | undefined, historySize: number) {
    this.#records = records;
    this.#changes = changes;
    this.#historySize = historySize;
  }

  /** As last seen. */
  get(name: string): Job | undefined {
    return this.#jobs.get(name);
  }

  /** As it is now. */
  async current(name: string): Promise<Job | undefined> {
    return this.#changes ? this.#edit(name, async (job) => job) : this.#jobs.get(name);
  }

  all(): Iterable<Job> {
    return this.#jobs.values();
  }

  namesOf(agent: string): Iterable<string> {
    return this.#namesByAgent.get(agent) ?? [];
  }

  async load(): Promise<void> {
    const loadAll = () => inSlices(this.#records.all(), (job) => this.#keep(job.name, job));
    await (this.#changes ? this.#changes.follow(loadAll) : loadAll());
  }

  /** Takes in what other runtimes have changed. */
  async sync(): Promise<void> {
    const apply = async (names: Set<string> | undefined) =>
      forEachJob(names ?? (await this.#differences()), (name) => this.current(name));
    await this.#syncing(() => this.#changes?.follow(apply));
  }

  /** Setting the same plan again keeps the job's place in it, so a program can set its jobs at every start. */
  set({ where, timing, task }: JobRequest): Promise<Job> {
    const { name, agent, schedule, timezone, isDeclared } = timing;
    const now = Date.now();
    return this.#edit(name, async (old) => {
      const isSamePlan = old !== undefined && planOf(old) === planOf(timing);
      const { since, doneThrough } = isSamePlan ? old : { since: now, doneThrough: now };
      const job = { name, agent, schedule, timezone, since, isDeclared, doneThrough };
      if (!isSamePlan && nextRunOf(job) === undefined) throw neverFires(where, job);
      await this.#records.putTask(job, task);
      if (!isSamePlan || old.isDeclared !== isDeclared) await this.#records.putTiming(job);
      this.#keep(name, job);
      if (old && !isSamePlan) await this.#records.deleteProgress(old);
      if (old && old.agent !== agent) await this.#records.deleteAgentsPart(old);
      await this.#changes?.announce(name);
      return job;
    });
  }

  remove(name: string, applies = (_job: Job): boolean | Promise<boolean> => true): Promise<boolean> {
    return this.#edit(name, async (job) => {
      if (!job || !(await applies(job))) return false;
      await this.#records.delete(job);
      this.#keep(name, undefined);
      await this.#changes?.announce(name);
      return true;
    });
  }

  /** A job that has none was purged with its agent while this module was not loaded, and is removed. */
  async taskOf(job: Job): Promise<Task | undefined> {
    const task = await this.#records.task(job);
    if (!task) await this.remove(job.name, async (current) => !(await this.#records.task(current)));
    return task;
  }

  /** Nothing is kept of a run whose job has since been removed, or given to another agent. */
  record(ran: Job, run: Run, doneThrough?: number): Promise<void> {
    return this.#edit(ran.name, async (job) => {
      if (job?.agent !== ran.agent) return;
      const isRepeat = ({ turnId, dueAt }: Run) => turnId === run.turnId && dueAt === run.dueAt;
      const earlier = (await this.#records.history(job)).filter((other) => !isRepeat(other));
      await this.#records.putHistory(job, [run, ...earlier].slice(0, this.#historySize));
      if (doneThrough === undefined || planOf(job) !== planOf(ran)) return;
      // A runtime that was paused may be recording a run that others have long gone past.
      const advanced = { ...job, doneThrough: Math.max(doneThrough, job.doneThrough) };
      await this.#records.putProgress(advanced);
      this.#keep(job.name, advanced);
    });
  }

  /** Checks every job against the clock, and tells `onChange` of it. */
  review(): Promise<void> {
    return inSlices(this.#jobs.keys(), (name) => this.#keep(name, this.#jobs.get(name)));
  }

  async settled(): Promise<void> {
    await this.#syncing(ignore);
    while (!this.#edits.isIdle) await this.#edits.ended();
  }

  /** Edits of one job take turns, and each is given the job as it then is. */
  #edit<Result>(name: string, edit: (job: Job | undefined) => Promise<Result>): Promise<Result> {
    const begin = async (): Promise<Result> => {
      if (this.#changes) this.#keep(name, await this.#records.job(name));
      return edit(this.#jobs.get(name));
    };
    return this.#edits.run(name, () => this.#editing(begin));
  }

  #keep(name: string, job: Job | undefined): void {
    const old = this.#jobs.get(name);
    if (old && old.agent !== job?.agent) {
      const names = this.#namesByAgent.get(old.agent);
      if (names?.delete(name) && names.size === 0) this.#namesByAgent.delete(old.agent);
    }
    if (job) {
      this.#jobs.set(name, corrected(job, old));
      this.#namesByAgent.getOrInsert(job.agent, new Set()).add(name);
    } else {
      this.#jobs.delete(name);
    }
    this.onChange(name);
  }

  async #differences(): Promise<Set<string>> {
    const names = new Set(this.#jobs.keys());
    await inSlices(this.#records.all(), (job) => {
      const known = this.#jobs.get(job.name);
      if (known && planOf(known) === planOf(job) && known.since === job.since) names.delete(job.name);
      else names.add(job.name);
    });
    return names;
  }
}

/** A job that last ran by a clock far ahead goes on from when that was noticed, rather than wait for that day. */
function corrected(job: Job, old: Job | undefined): Job {
  const now = Date.now();
  if (job.doneThrough <= now + CORRECTION_MS) return job;
  return { ...job, doneThrough: old && planOf(old) === planOf(job) ? Math.min(old.doneThrough, now) : now };
}
