import { setTimeout as sleep } from 'node:timers/promises';
import { Provider, Runtime } from 'rookery';
import { startCron } from 'rookery/cron';
import { onTestFinished, vi } from 'vitest';

export const JOB = { name: 'job', agent: 'a', message: 'tick', schedule: '0 * * * *' };
export const iso = (ms) => new Date(ms).toISOString().replace(':00.000Z', 'Z');

/** Real time, whatever is done to the clock. */
export async function until(holds) {
  for (const start = performance.now(); !(await holds()); await sleep(5)) {
    if (vi.isFakeTimers()) vi.advanceTimersByTime(0);
    if (performance.now() - start > 20_000) throw new Error(`It never came true: ${holds}`);
  }
}

export function freezeClock(time) {
  vi.useFakeTimers({ now: new Date(time), toFake: ['Date', 'setTimeout', 'clearTimeout'] });
}

/** Sets the clock with no time passing for timers, as on a machine that slept, and then lets one second pass. */
export function jumpTo(time) {
  vi.setSystemTime(new Date(time).getTime() - 1000);
  vi.advanceTimersByTime(1000);
}

/** A runtime with cron and the agent `a`. `calls` has what its model was asked. */
export async function startNode({ cron: options = {}, agents = ['a'], reply = (text) => `re: ${text}`, ...rest } = {}) {
  const calls = [];
  const provider = Provider.custom({
    model: 'echo',
    async generate({ messages }) {
      calls.push(messages.at(-1).content);
      return { text: await reply(messages.at(-1).content) };
    },
  });
  const runtime = await Runtime.start({ provider, workers: 1, allowMultiple: true, ...rest });
  onTestFinished(() => {
    vi.useRealTimers();
    return runtime.close({ drainMs: 0 });
  });
  const cron = await startCron(runtime, { timezone: 'UTC', ...options });
  for (const id of agents) runtime.agent({ id });

  /** Waits until no job is owed a run. */
  const settled = () => until(async () => (await cron.list()).every((job) => (job.nextRunAt ?? Infinity) > Date.now()));
  const passTo = (time) => {
    jumpTo(time);
    return settled();
  };
  const dueTimes = async (name = 'job') => (await cron.history(name)).map(({ dueAt }) => iso(dueAt)).reverse();
  return { runtime, cron, calls, settled, passTo, dueTimes };
}
