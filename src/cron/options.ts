import { isAgentId, isSessionId } from '../protocol/ids.js';
import {
  about,
  either,
  invalidOption,
  is,
  nested,
  optionChecker,
  type Rules,
  required,
  rule,
} from '../protocol/options.js';
import { DEFAULT_LEASE_MS, pollMsOf } from '../store/leases.js';
import { checkMessageSize } from '../supervisor/content.js';
import type { MissedRule, Task, Timing } from './job.js';
import { isRelative, settleSchedule } from './schedule.js';
import { checkZone } from './zone.js';

export interface JobOptions {
  /** Unique among the jobs of all agents. */
  name: string;
  /** The id of an agent, which need not exist yet. */
  agent: string;
  message: string;
  /** A cron expression, an interval (`every 15m`), or one time (`2030-01-31 09:00`, `in 2h`, a `Date`). */
  schedule: string | Date;
  /** An IANA name. Default: the module's. */
  timezone?: string | undefined;
  /** The session that every run continues. Default: each run has a new one. */
  session?: string | undefined;
  /** Default: `run`. */
  missed?: MissedRule | undefined;
  /** For each run's turn. */
  timeoutMs?: number | undefined;
}

export interface CronOptions {
  /** By name. They are set at the start, and a job that was here before and no longer is, is removed. */
  jobs?: Readonly<Record<string, Omit<JobOptions, 'name'>>> | undefined;
  /** For jobs that name none. Default: the machine's. */
  timezone?: string | undefined;
  /** Scheduled runs under way at once. One agent may have half of them. Default: 512. */
  concurrency?: number | undefined;
  /** Runs that are remembered of each job. Default: 20. */
  historySize?: number | undefined;
  /** Whether a job with a run to come keeps the process alive. Default: `true`. */
  keepAlive?: boolean | undefined;
  /** On a shared store: how long a runtime may be silent before another takes over its runs. Default: 20,000. */
  leaseMs?: number | undefined;
}

export interface JobListOptions {
  agent?: string | undefined;
  /** The last name of the page before. */
  after?: string | undefined;
  /** Default: all of them. */
  limit?: number | undefined;
}

/** A job's options, checked, and with their defaults. */
export interface JobRequest {
  /** How errors name it. */
  where: string;
  timing: Omit<Timing, 'since'>;
  task: Task;
}

const LONGEST_TEXT = 200;

const isShortText = rule(
  `a string of 1 to ${LONGEST_TEXT} characters, with no control characters`,
  (text) => is.text.test(text) && (text as string).length <= LONGEST_TEXT && !/[\p{Cc}\p{Cs}]/u.test(text as string),
  { type: 'string', minLength: 1, maxLength: LONGEST_TEXT },
);
const isScheduleText = rule(
  `a string of up to 1,000 characters, as in '0 9 * * *' or 'every 15m'`,
  (text) => is.text.test(text) && (text as string).length <= 1000,
);
const isDate = rule('a valid Date', (date) => date instanceof Date && !Number.isNaN(date.getTime()));

export const isJobName = required(about(`The job's name.`, isShortText));

const DECLARED_RULES: Rules<Omit<JobOptions, 'name'>> = {
  agent: required(about('The agent that gets the message.', isAgentId)),
  message: required(about('What the agent is told on each run.', is.text)),
  schedule: required(
    about(`A cron expression, an interval ('every 15m') or one time ('2030-01-31 09:00').`, {
      ...either(isScheduleText, isDate),
      schema: { type: 'string' },
    }),
  ),
  timezone: about(`An IANA name, as in 'Europe/Paris'.`, isShortText),
  session: about('The session that every run continues. Default: each run has a new one.', isSessionId),
  missed: about(`After missed times: 'run' once, which is the default, or 'skip' them.`, is.oneOf('run', 'skip')),
  timeoutMs: about('How long a run may take.', is.delay()),
};

export const JOB_RULES: Rules<JobOptions> = { name: isJobName, ...DECLARED_RULES };

export const LIST_RULES: Rules<JobListOptions> = {
  agent: about(`Only this agent's jobs.`, isAgentId),
  after: about(`The last name of the page before.`, is.string),
  limit: is.integer(1),
};

export const CRON_RULES: Rules<CronOptions> = {
  jobs: about('Jobs, by name. One that is taken out is removed.', is.mapOf(nested('A cron job', DECLARED_RULES))),
  timezone: about(`For jobs that name none. Default: the machine's.`, isShortText),
  concurrency: about('Scheduled runs under way at once. Default: 512.', is.integer(1)),
  historySize: about('Runs that are remembered of each job. Default: 20.', is.integer(1, 1000)),
  keepAlive: about('Whether a job with a run to come keeps the process alive. Default: true.', is.boolean),
  leaseMs: about('How long a replica may be silent before its runs are taken over. Default: 20,000.', is.delay(100)),
};

const checkCronOptions = optionChecker('cron', CRON_RULES);
export const checkJobOptions = optionChecker('cron.set', JOB_RULES);
export const checkListOptions = optionChecker('cron.list', LIST_RULES);

export function checkJobName(where: string, name: unknown): void {
  if (!isJobName.test(name)) throw invalidOption(where, `a job's name must be ${isJobName.expected}.`);
}

export function toJobRequest(options: JobOptions, defaultZone: string, isDeclared: boolean): JobRequest {
  const { name, agent, message, timezone = defaultZone, session, missed = 'run', timeoutMs } = options;
  const where = `Cron job '${name}'`;
  checkMessageSize(Buffer.byteLength(message));
  if (isDeclared && isRelative(options.schedule)) {
    throw invalidOption(where, `'schedule' would be counted anew at every start. Give the date and time.`);
  }
  const schedule = settleSchedule(where, options.schedule, timezone);
  return {
    where,
    timing: { name, agent, schedule, timezone, isDeclared },
    task: { message, missed, session, timeoutMs },
  };
}

export type CronSettings = ReturnType<typeof cronSettings>;

export function cronSettings(options: CronOptions) {
  checkCronOptions(options);
  if (options.timezone) checkZone('cron', options.timezone);
  // Node reports no zone, or one that it does not take, when `TZ` is empty or unknown. Its clock is then on UTC.
  const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone?.replace('Etc/Unknown', 'UTC') ?? 'UTC';
  const {
    timezone = localZone,
    concurrency = 512,
    historySize = 20,
    keepAlive = true,
    leaseMs = DEFAULT_LEASE_MS,
  } = options;
  const declared =
    options.jobs &&
    Object.entries(options.jobs).map(([name, job]) => {
      checkJobName('cron', name);
      return toJobRequest({ ...job, name }, timezone, true);
    });
  return { declared, timezone, concurrency, historySize, keepAlive, leaseMs, pollMs: pollMsOf(leaseMs) };
}
