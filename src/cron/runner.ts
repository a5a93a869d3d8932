import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { RookeryError } from '../protocol/errors.js';
import { clip } from '../protocol/text.js';
import { endsWithin } from '../protocol/waits.js';
import { warn } from '../protocol/warn.js';
import type { Lease, Leases } from '../store/leases.js';
import type { Agent } from '../supervisor/agent.js';
import type { ModuleHost } from '../supervisor/modules/module.js';
import type { Catalog } from './catalog.js';
import type { Job, Run, Task } from './job.js';
import { nextRunOf } from './schedule.js';

/** A due time that is first noticed later than this was missed. */
const GRACE_MS = 60_000;
const DRAIN_MS = 30_000;
const KEPT_TEXT = 1000;
/** A turn whose store failed is sent again, which its id makes safe. */
const STORE_RETRIES = 3;

/** `busy`: the job is running, here or elsewhere. `absent`: its agent is not here. */
export type Attempt = 'done' | 'busy' | 'absent';

export function jobNotFound(name: string): RookeryError {
  return new RookeryError('JOB_NOT_FOUND', `There is no cron job '${name}'. cron.list gives their names.`);
}

export function cronStopped(): RookeryError {
  return new RookeryError('RUNTIME_CLOSED', 'Cron is not running: it has not started, or it has been stopped.');
}

function dueTimeOf(job: Job | undefined): number | undefined {
  const dueAt = job && nextRunOf(job);
  return dueAt !== undefined && dueAt <= Date.now() ? dueAt : undefined;
}

/** Runs jobs, each one at a time. A due time stays owed until its run is recorded, and always has the same turn id. */
export class Runner {
  readonly #host: ModuleHost;
  readonly #catalog: Catalog;
  readonly #leases: Leases | undefined;
  readonly #pollMs: number;
  readonly #running = new Map<string, Promise<void>>();
  readonly #cancel = new AbortController();
  readonly #codesWarnedOf = new Set<string>();

  constructor(host: ModuleHost, catalog: Catalog, leases: Leases | undefined, pollMs: number) {
    this.#host = host;
    this.#catalog = catalog;
    this.#leases = leases;
    this.#pollMs = pollMs;
    setMaxListeners(0, this.#cancel.signal);
  }

  /** Runs the job if it is still due. */
  async runDue(name: string, noticedAt: number): Promise<Attempt> {
    const seen = await this.#catalog.current(name);
    if (!seen || dueTimeOf(seen) === undefined) return 'done';
    // The agent comes first, so that a runtime without it leaves the job to one that has it.
    const agent = await this.#host.runtime.loadAgent(seen.agent).catch((error: RookeryError) => {
      if (error.code !== 'AGENT_NOT_FOUND') throw error;
    });
    if (!agent) return 'absent';
    return this.#alone(name, async (lease): Promise<Attempt> => {
      const job = await this.#catalog.current(name);
      const dueAt = dueTimeOf(job);
      if (job?.agent !== agent.id || dueAt === undefined) return 'done';
      const task = await this.#catalog.taskOf(job);
      if (!task) return 'done';

      const now = Date.now();
      const times = { trigger: 'schedule', dueAt, startedAt: now } as const;
      if (task.missed === 'skip' && noticedAt - dueAt > GRACE_MS && !lease?.wasAbandoned) {
        await this.#catalog.record(job, { ...times, status: 'missed', endedAt: now }, noticedAt - GRACE_MS);
        return 'done';
      }
      const id = `cron:${name}:${new Date(dueAt).toISOString()}`;
      const run: Run = { ...times, ...(await this.#turn(agent, task, id, lease?.wasAbandoned)) };
      if (this.#wasInterrupted(agent, run) || (lease && !(await lease.renew()))) return 'done';
      await this.#catalog.record(job, shortened(run), Math.max(dueAt, run.endedAt));
      if (run.error && this.#host.runtime.events.listenerCount('turn-ended') === 0) this.warnOnce(name, run.error);
      return 'done';
    });
  }

  /** Waits for a run that is under way to end. It leaves the job's due times as they are. */
  async runNow(name: string, signal: AbortSignal | undefined): Promise<Run> {
    const dueAt = Date.now();
    for (;;) {
      if (this.#host.closing.aborted) throw cronStopped();
      if (signal?.aborted) throw new RookeryError('CANCELLED', `The wait to run '${name}' was cancelled.`);
      const result = await this.#alone(name, async (): Promise<Run> => {
        const job = await this.#catalog.current(name);
        const task = job && (await this.#catalog.taskOf(job));
        if (!job || !task) throw jobNotFound(name);
        const agent = await this.#host.runtime.loadAgent(job.agent);
        const times = { trigger: 'manual', dueAt, startedAt: Date.now() } as const;
        const run: Run = { ...times, ...(await this.#turn(agent, task, `cron:${name}:${randomUUID()}`)) };
        await this.#catalog.record(job, shortened(run));
        return run;
      });
      if (result !== 'busy') return result;
      const here = this.#running.get(name);
      await (here ? endsWithin(here, this.#pollMs) : sleep(this.#pollMs));
    }
  }

  /** Once for each code, since what fails one job may fail them all. */
  warnOnce(name: string, error: { code?: string; message: string }): void {
    const { code = 'INTERNAL' } = error;
    if (this.#codesWarnedOf.has(code)) return;
    this.#codesWarnedOf.add(code);
    warn(`Cron job '${name}' failed with ${code}`, error.message);
  }

  /** Lets runs end, and cancels those that take too long. */
  async stop(): Promise<void> {
    const ended = Promise.all(this.#running.values());
    if (!(await endsWithin(ended, DRAIN_MS))) this.#cancel.abort();
    await ended;
  }

  async #alone<Result>(name: string, work: (lease: Lease | undefined) => Promise<Result>): Promise<Result | 'busy'> {
    if (this.#running.has(name) || this.#host.closing.aborted) return 'busy';
    const ended = Promise.withResolvers<void>();
    this.#running.set(name, ended.promise);
    let lease: Lease | undefined;
    try {
      lease = await this.#leases?.acquire(name);
      return this.#leases && !lease ? 'busy' : await work(lease);
    } finally {
      await lease?.release();
      this.#running.delete(name);
      ended.resolve();
    }
  }

  async #turn(agent: Agent, { message, session, timeoutMs }: Task, id: string, takeOver?: boolean) {
    const { signal } = this.#cancel;
    const turn = { turnId: id, sessionId: session ?? id };
    for (let waitMs = 10, storeFailures = 0; ; waitMs = Math.min(waitMs * 2, 1000)) {
      try {
        const { reply, usage } = await agent.run(message, { id, takeOver, session, timeoutMs, origin: 'cron', signal });
        return { status: 'ok', endedAt: Date.now(), ...turn, reply, usage } as const;
      } catch (thrown) {
        const { code, message: why, usage } = thrown as RookeryError;
        const mayPass = code === 'MAILBOX_FULL' || (code === 'STORE_FAILED' && storeFailures++ < STORE_RETRIES);
        if (!mayPass || this.#host.closing.aborted) {
          return { status: 'failed', endedAt: Date.now(), ...turn, error: { code, message: why }, usage } as const;
        }
        await sleep(waitMs * (0.5 + Math.random()));
      }
    }
  }

  /** The turn may not even have begun, so the run is still owed. If it stored an end, the next try is given that. */
  #wasInterrupted(agent: Agent, { error }: Run): boolean {
    return error !== undefined && (this.#host.closing.aborted || this.#host.runtime.getAgent(agent.id) !== agent);
  }
}

function shortened(run: Run): Run {
  const { reply, error } = run;
  return {
    ...run,
    reply: reply && clip(reply, KEPT_TEXT),
    error: error && { ...error, message: clip(error.message, KEPT_TEXT) },
  };
}
