import { Fleet } from '../harness/fleet.ts';
import { MiB, settledRss } from '../harness/measure.ts';
import type { Scenario } from '../harness/scenario.ts';

/** A million agents that share a prompt. RSS is taken after some have answered, so that every thread is running. */
export const run: Scenario = async (job) => {
  const agents = job.quick ? 10_000 : 1_000_000;
  const sampled = job.quick ? 50 : 2000;
  const fleet = await Fleet.start(job, { sharePrompt: true });
  fleet.growTo(agents);
  const registeredMiB = (await settledRss()) / MiB;

  await fleet.sample(job.allMillion ? agents : sampled);
  const millionMiB = (await settledRss()) / MiB;

  await fleet.verifyAndClose();
  return { figures: { millionMiB, millionAnswered: fleet.turns }, details: { agents, registeredMiB } };
};
