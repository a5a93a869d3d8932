import { firstPage, NEXT, type Paging, pagingRules } from '../operations/paging.js';
import { about, is, nested, objectSchema, type Rules, required, rule } from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import { type Operation, operation } from '../supervisor/modules/operation.js';
import type { JobInfo, Run } from './job.js';
import { isJobName, JOB_RULES, type JobListOptions, type JobOptions, LIST_RULES } from './options.js';
import type { Jobs } from './service.js';

const DEFAULT_PAGE = 100;
const PAGING = pagingRules(DEFAULT_PAGE, 1000);

const isTime = required(about('Milliseconds since the epoch.', is.number(0)));

const INFO_RULES: Rules<JobInfo> = {
  ...JOB_RULES,
  isDeclared: required(is.boolean),
  nextRunAt: required(rule('a time, or null', is.anything.test, { ...isTime.schema, type: ['number', 'null'] })),
};

const RUN_RULES: Rules<Run> = {
  trigger: required(is.oneOf('schedule', 'manual')),
  status: required(is.oneOf('ok', 'failed', 'missed')),
  dueAt: isTime,
  startedAt: isTime,
  endedAt: isTime,
  turnId: is.string,
  sessionId: is.string,
  reply: is.string,
  usage: is.object,
  error: nested<Run['error']>('error', { code: required(is.string), message: required(is.string) }),
};

const byName = (where: string) => schemaOf<{ name: string }>(where, { name: isJobName });
const cursorOf = ({ turnId, dueAt }: Run): string => turnId ?? `${dueAt}`;

export function cronOperations(jobs: Jobs): Operation[] {
  return [
    operation({
      name: 'cron.set',
      description: 'Add a scheduled job, or replace the one of that name.',
      effect: 'write',
      input: schemaOf<JobOptions>('cron.set', JOB_RULES),
      output: objectSchema(INFO_RULES),
      handle: (job) => jobs.set(job),
    }),
    operation({
      name: 'cron.list',
      description: 'List scheduled jobs, by name.',
      effect: 'read',
      input: schemaOf<JobListOptions>('cron.list', { ...LIST_RULES, limit: PAGING.limit }),
      output: objectSchema({ jobs: required(is.arrayOf(nested('A job', INFO_RULES))), next: NEXT }),
      async handle({ limit = DEFAULT_PAGE, ...options }) {
        const found = await jobs.list({ ...options, limit: limit + 1 });
        const { items, next } = firstPage(found, limit, ({ name }) => name);
        return { jobs: items, next };
      },
    }),
    operation({
      name: 'cron.remove',
      description: 'Remove a scheduled job and its history.',
      effect: 'write',
      input: byName('cron.remove'),
      output: objectSchema({ removed: required(is.boolean) }),
      handle: async ({ name }) => ({ removed: await jobs.remove(name) }),
    }),
    operation({
      name: 'cron.run',
      description: 'Run a scheduled job now, and wait for its end.',
      effect: 'write',
      input: byName('cron.run'),
      output: objectSchema(RUN_RULES),
      handle: ({ name }, { signal }) => jobs.run(name, { signal }),
    }),
    operation({
      name: 'cron.history',
      description: `List a scheduled job's latest runs, newest first.`,
      effect: 'read',
      input: schemaOf<Paging & { name: string }>('cron.history', { name: isJobName, ...PAGING }),
      output: objectSchema({ runs: required(is.arrayOf(nested('A run', RUN_RULES))), next: NEXT }),
      async handle({ name, after, limit = DEFAULT_PAGE }) {
        const all = await jobs.history(name);
        // A run that has left the history was older than all that are still in it.
        const start = after === undefined ? 0 : all.findIndex((run) => cursorOf(run) === after) + 1 || all.length;
        const { items, next } = firstPage(all.slice(start), limit, cursorOf);
        return { runs: items, next };
      },
    }),
  ];
}
