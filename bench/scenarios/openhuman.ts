import { Fleet, inLanes } from '../harness/fleet.ts';
import { kibPerAgent, MiB, median, settledRss } from '../harness/measure.ts';
import { callMock } from '../harness/mock-control.ts';
import type { Scenario } from '../harness/scenario.ts';

/** Takes a turn with every agent at once. */
async function round(fleet: Fleet, agents: number) {
  fleet.growTo(agents);
  const start = performance.now();
  const latencies: number[] = [];
  await inLanes(agents, async (index) => {
    await fleet.turn(index);
    latencies.push(performance.now() - start);
  });
  return { agents, medianMs: median(latencies), slowestMs: Math.max(...latencies), rss: await settledRss() };
}

/** The fleet sizes and model latency for which OpenHuman publishes figures, with this benchmark's workload. */
export const run: Scenario = async (job) => {
  const scale = job.quick ? 0.1 : 1;
  const fleet = await Fleet.start(job, { concurrency: 500 });
  await callMock('configure', { latencyMs: 200 });
  await round(fleet, 1);

  const small = await round(fleet, 50 * scale);
  const medium = await round(fleet, 100 * scale);
  const large = await round(fleet, 500 * scale);
  const rounds = [small, medium, large];

  await fleet.verifyAndClose();
  return {
    figures: {
      smallFleetKiB: kibPerAgent(rounds),
      smallFleetRssMiB: large.rss / MiB,
      latency50Ms: small.medianMs,
      latency100Ms: medium.medianMs,
      latency500Ms: large.medianMs,
    },
    details: { rounds },
  };
};
