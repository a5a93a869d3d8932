import { messageOf } from '../protocol/errors.js';
import { nested, type Rule } from '../protocol/options.js';
import { warn } from '../protocol/warn.js';
import type { Module, ModuleContext } from '../supervisor/modules/module.js';
import type { Runtime } from '../supervisor/runtime.js';
import { cronParts } from './module.js';
import { CRON_RULES, type CronOptions } from './options.js';
import type { Jobs } from './service.js';

export type { JobInfo, MissedRule, Run } from './job.js';
export type { CronOptions, JobListOptions, JobOptions } from './options.js';

/** A runtime's scheduled jobs. Disposing of it stops them firing, and leaves them stored. */
export interface Cron extends Jobs, AsyncDisposable {
  /** Runs that are under way get 30 seconds to end. */
  close(): Promise<void>;
}

/** The module that runs scheduled jobs, and offers the `cron.*` operations. */
export function cron(options: CronOptions = {}): Module {
  return cronParts(options, false).module;
}

/** Starts that module on a runtime, and gives a handle on its jobs. */
export async function startCron(runtime: Runtime, options: CronOptions = {}): Promise<Cron> {
  const { module, jobs } = cronParts(options, false);
  const loaded = await runtime.use(module);
  const close = async (): Promise<void> => loaded[Symbol.asyncDispose]();
  return { ...jobs, close, [Symbol.asyncDispose]: close };
}

/** @internal */
export const declaration: Rule = nested<CronOptions>('cron', CRON_RULES);

/**
 * For the `cron` section of `rookery.yaml`. A server whose file has no `jobs` removes those that were declared. A
 * command with no file says nothing of them, and a one-shot command may have been given a file for its model alone.
 */
export default function fromConfig(declared: CronOptions, { isOneShot, hasNoFile }: ModuleContext): Module {
  const jobs = declared.jobs ?? (isOneShot || hasNoFile ? undefined : {});
  const { module } = cronParts({ ...declared, jobs }, isOneShot);
  return {
    ...module,
    async start(host) {
      await module.start?.(host);
      if (!isOneShot) await warnOfAbsentAgent(host.runtime, jobs);
    },
  };
}

/** The file's agents are registered by now. One that is not may still be made by a caller, so this is no failure. */
async function warnOfAbsentAgent(runtime: Runtime, jobs: CronOptions['jobs'] = {}): Promise<void> {
  for (const [name, { agent }] of Object.entries(jobs)) {
    try {
      await runtime.loadAgent(agent);
    } catch (thrown) {
      return warn(`Cron job '${name}' is dormant until its agent exists`, messageOf(thrown));
    }
  }
}
