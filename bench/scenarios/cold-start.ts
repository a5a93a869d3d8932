import { Fleet } from '../harness/fleet.ts';
import type { Scenario } from '../harness/scenario.ts';

/** From the start of the process to the end of its first reply. */
export const run: Scenario = async (job) => {
  // Node, the harness and zod are loaded by now, at the same cost for every subject.
  const harnessMs = performance.now();
  const fleet = await Fleet.start(job);
  const readyMs = performance.now();
  await fleet.turn(fleet.add());
  const coldStartMs = performance.now();
  await fleet.verifyAndClose();
  return { figures: { coldStartMs }, details: { harnessMs, readyMs } };
};
