import { eachRecord } from '../protocol/paging.js';
import type { Store } from '../protocol/store.js';
import { type Job, planOf, type Run, type Task, type Timing } from './job.js';

const RUNTIME = '';
const TIMINGS = 'cron.jobs';
const PROGRESS = 'cron.progress';
const TASKS = 'cron.tasks';
const HISTORY = 'cron.history';

/** Kept apart from the timing, so that the end of a run never undoes a change that was made meanwhile. */
interface Progress {
  plan: string;
  doneThrough: number;
}

function toJob(timing: Timing, progress: Progress | undefined): Job {
  const { name, agent, schedule, timezone, since, isDeclared } = timing;
  const doneThrough = progress?.plan === planOf(timing) ? progress.doneThrough : since;
  return { name, agent, schedule, timezone, since, isDeclared, doneThrough };
}

/** Jobs as keyed records. Messages and replies are the agent's own, so any purge of it erases them. */
export class JobRecords {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async *all(): AsyncGenerator<Job> {
    const progress = new Map<string, Progress>();
    for await (const { key, value } of eachRecord(this.#store, RUNTIME, PROGRESS)) progress.set(key, JSON.parse(value));
    for await (const { key, value } of eachRecord(this.#store, RUNTIME, TIMINGS)) {
      yield toJob(JSON.parse(value), progress.get(key));
    }
  }

  async *pagesOfNames(start: string | undefined, limit: number): AsyncGenerator<string[]> {
    for (let after = start; ;) {
      const names = (await this.#store.listRecords(RUNTIME, TIMINGS, { after, limit })).map(({ key }) => key);
      yield names;
      if (names.length < limit) return;
      after = names.at(-1);
    }
  }

  async job(name: string): Promise<Job | undefined> {
    const [timing, progress] = await Promise.all([
      this.#get<Timing>(RUNTIME, TIMINGS, name),
      this.#get<Progress>(RUNTIME, PROGRESS, name),
    ]);
    return timing && toJob(timing, progress);
  }

  task({ agent, name }: Timing): Promise<Task | undefined> {
    return this.#get(agent, TASKS, name);
  }

  async history({ agent, name }: Timing): Promise<Run[]> {
    return (await this.#get<Run[]>(agent, HISTORY, name)) ?? [];
  }

  putTiming({ doneThrough: _, ...timing }: Job): Promise<void> {
    return this.#put(RUNTIME, TIMINGS, timing.name, timing);
  }

  putProgress(job: Job): Promise<void> {
    return this.#put(RUNTIME, PROGRESS, job.name, { plan: planOf(job), doneThrough: job.doneThrough });
  }

  putTask({ agent, name }: Timing, task: Task): Promise<void> {
    return this.#put(agent, TASKS, name, task);
  }

  putHistory({ agent, name }: Timing, runs: Run[]): Promise<void> {
    return this.#put(agent, HISTORY, name, runs);
  }

  async deleteProgress({ name }: Timing): Promise<void> {
    await this.#store.deleteRecord(RUNTIME, PROGRESS, name);
  }

  async deleteAgentsPart({ agent, name }: Timing): Promise<void> {
    await Promise.all([TASKS, HISTORY].map((collection) => this.#store.deleteRecord(agent, collection, name)));
  }

  /** A job with no task never runs, and is removed when it is next due, so a crash part of the way leaves nothing. */
  async delete(job: Timing): Promise<void> {
    await this.deleteAgentsPart(job);
    await this.deleteProgress(job);
    await this.#store.deleteRecord(RUNTIME, TIMINGS, job.name);
  }

  async #get<Value>(owner: string, collection: string, name: string): Promise<Value | undefined> {
    const text = await this.#store.getRecord(owner, collection, name);
    return text === undefined ? undefined : JSON.parse(text);
  }

  #put(owner: string, collection: string, name: string, value: object): Promise<void> {
    return this.#store.putRecord(owner, collection, name, JSON.stringify(value));
  }
}
