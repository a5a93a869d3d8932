import { Fleet, inLanes, LANES } from '../harness/fleet.ts';
import type { Scenario } from '../harness/scenario.ts';
import { sweep } from '../harness/sweep.ts';

const PLAN = { goal: 20_000, enoughMiB: 56, maxMs: 50_000 };

/** What an agent costs once it has had one turn, and its conversation is kept. */
export const run: Scenario = async (job) => {
  const fleet = await Fleet.start(job);
  const { slope, stoppedAt, samples } = await sweep(job, PLAN, (agents) =>
    inLanes(LANES, async () => {
      while (fleet.size < agents) await fleet.turn(fleet.add());
    }),
  );
  await fleet.verifyAndClose();
  return { figures: { afterTurnKiB: slope }, stoppedAt, details: { samples } };
};
