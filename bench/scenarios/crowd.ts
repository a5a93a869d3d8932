import assert from 'node:assert/strict';
import { Fleet, inLanes } from '../harness/fleet.ts';
import { KiB, MiB } from '../harness/measure.ts';
import { callMock } from '../harness/mock-control.ts';
import type { Scenario } from '../harness/scenario.ts';

const peakMiB = (): number => (process.resourceUsage().maxRSS * KiB) / MiB;

/**
 * 100,000 agents, each with a prompt of its own, have a turn. Then 10,000 of them get a message in one tick, and are
 * held at their second model call. The peak is the kernel's, over the process's life, and no collection is forced.
 */
export const run: Scenario = async (job) => {
  const agents = job.quick ? 1000 : 100_000;
  const atOnce = agents / 10;
  const fleet = await Fleet.start(job, { concurrency: atOnce });
  fleet.growTo(agents);
  await fleet.sample(agents);
  const afterTurnsMiB = peakMiB();

  await callMock('configure', { hold: true });
  const turns = inLanes(atOnce, (lane) => fleet.turn(lane * 10));
  await callMock('waitUntilHeld', atOnce);
  assert.equal((await callMock('tally')).open, atOnce, 'Not every turn was open at once.');
  const heldMiB = peakMiB();
  await callMock('configure', { hold: false });
  await turns;

  await fleet.verifyAndClose();
  return { figures: { crowdPeakMiB: peakMiB() }, details: { agents, atOnce, afterTurnsMiB, heldMiB } };
};
