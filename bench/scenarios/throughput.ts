import { monitorEventLoopDelay } from 'node:perf_hooks';
import { Fleet } from '../harness/fleet.ts';
import type { Scenario } from '../harness/scenario.ts';
import { timeTurns } from '../harness/timing.ts';

/** 64 turns at once, against a model that answers with no delay. */
export const run: Scenario = async (job) => {
  const fleet = await Fleet.start(job);
  await fleet.warmUp(job, 3000);

  const loopDelay = monitorEventLoopDelay({ resolution: 1 });
  loopDelay.enable();
  const timing = await timeTurns(fleet, () => fleet.keepBusy(job.quick ? 300 : 4000));
  loopDelay.disable();

  await fleet.verifyAndClose();
  const { cpuMsPerTurn, turnsPerSecond } = timing;
  return { figures: { cpuMsPerTurn, turnsPerSecond, loopDelayMs: loopDelay.percentile(99) / 1e6 }, details: timing };
};
