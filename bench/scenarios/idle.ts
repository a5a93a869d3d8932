import { setTimeout as sleep } from 'node:timers/promises';
import { countFiles, countThreads } from '../harness/census.ts';
import { Fleet, LANES } from '../harness/fleet.ts';
import { cpuMs, settledRss } from '../harness/measure.ts';
import type { Scenario } from '../harness/scenario.ts';

async function census(fleet: Fleet) {
  await settledRss();
  return { agents: fleet.size, threads: countThreads(), files: countFiles() };
}

/** What idle agents hold, some of which have had a turn, and what the process burns while they all wait. */
export const run: Scenario = async (job) => {
  const fleet = await Fleet.start(job);
  await fleet.warmUp(job, 300);
  const few = await census(fleet);

  fleet.growTo(job.quick ? 1000 : 100_000);
  // Fewer at once than in the warm-up, so that a new socket or thread is owed to the agents and not to the load.
  await fleet.sample(job.quick ? 20 : 1000, job.quick ? 1 : LANES / 8);
  const many = await census(fleet);

  const seconds = job.quick ? 0.5 : 5;
  // Kept-alive sockets close, and V8 makes its few idle collections, in the first seconds.
  await sleep(job.quick ? 500 : 15_000);
  const cpuBefore = cpuMs();
  await sleep(seconds * 1000);
  const idleCpuMs = (cpuMs() - cpuBefore) / seconds;

  await fleet.verifyAndClose();
  return {
    figures: { threadsAdded: many.threads - few.threads, filesAdded: many.files - few.files, idleCpuMs },
    details: { few, many },
  };
};
