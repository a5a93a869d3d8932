import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Provider, Runtime, Workspace } from 'rookery';
import { startCron } from 'rookery/cron';
import { inLanes } from '../harness/fleet.ts';
import { settledRss } from '../harness/measure.ts';
import type { Scenario } from '../harness/scenario.ts';

const AGENTS = 100;
const LANES = 200;
const provider = Provider.custom({ model: 'instant', generate: () => ({ text: 'Done.' }) });

async function timed<Result>(work: () => Promise<Result>): Promise<[seconds: number, Result]> {
  const startedAt = performance.now();
  const result = await work();
  return [(performance.now() - startedAt) / 1000, result];
}

/** What has only just been closed outlives one collection. */
async function settledHeap(): Promise<number> {
  await settledRss();
  await settledRss();
  return process.memoryUsage().heapUsed;
}

/** Sets daily jobs, all for one minute, and gives the seconds that it took. */
async function setJobs(workspace: Workspace, jobs: number): Promise<number> {
  await using runtime = await Runtime.start({ provider, workspace });
  const cron = await startCron(runtime, { timezone: 'America/New_York' });
  const [seconds] = await timed(() =>
    inLanes(LANES, async (lane) => {
      for (let index = lane; index < jobs; index += LANES) {
        const agent = `agent-${index % AGENTS}`;
        await cron.set({ name: `job-${index}`, agent, message: 'Write the daily digest.', schedule: '0 9 * * *' });
      }
    }),
  );
  return seconds;
}

/** Jobs are set, loaded after a restart, and then all fall due at once, as the clock is put forward a day. */
export const run: Scenario = async ({ quick }) => {
  const jobs = quick ? 400 : 100_000;
  const dir = await mkdtemp(join(tmpdir(), 'rookery-cron-'));
  try {
    const workspace = Workspace.dir(dir);
    const setSeconds = await setJobs(workspace, jobs);

    await using runtime = await Runtime.start({ provider, workspace });
    const heapBefore = await settledHeap();
    const [loadSeconds] = await timed(() => startCron(runtime));
    const heap = (await settledHeap()) - heapBefore;

    for (let index = 0; index < AGENTS; index++) runtime.agent({ id: `agent-${index}` });
    const delay = monitorEventLoopDelay({ resolution: 1 });
    const { now } = Date;
    Date.now = () => now() + 86_400_000;
    delay.enable();
    const [burstSeconds] = await timed(async () => {
      while (runtime.stats().completedTurns + runtime.stats().failedTurns < jobs) await sleep(20);
    });
    delay.disable();
    assert.equal(runtime.stats().completedTurns, jobs);
    return {
      figures: {
        cronSetsPerSecond: jobs / setSeconds,
        cronLoadMs: loadSeconds * 1000,
        cronJobBytes: heap / jobs,
        cronRunsPerSecond: jobs / burstSeconds,
        cronLoopDelayMs: delay.percentile(99) / 1e6,
      },
      details: { longestLoopDelayMs: delay.max / 1e6, peakRssMiB: process.resourceUsage().maxRSS / 1024 },
    };
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
};
