import assert from 'node:assert/strict';
import { Fleet, LANES } from '../harness/fleet.ts';
import { callMock } from '../harness/mock-control.ts';
import type { Scenario } from '../harness/scenario.ts';
import { sweep } from '../harness/sweep.ts';

const PLAN = { goal: 10_000, enoughMiB: 200, maxMs: 10_000 };

/** What an agent costs while it waits on the model, with its tool already run. Every turn is then let finish. */
export const run: Scenario = async (job) => {
  const fleet = await Fleet.start(job, { concurrency: PLAN.goal });
  await fleet.warmUp(job, 1000);

  await callMock('configure', { hold: true });
  const turns: Promise<void>[] = [];
  const { slope, stoppedAt, samples } = await sweep(job, PLAN, async (agents) => {
    while (turns.length < agents) {
      const batch = Math.min(LANES, agents - turns.length);
      for (let started = 0; started < batch; started++) turns.push(fleet.turn(fleet.add()));
      await callMock('waitUntilHeld', turns.length);
    }
  });
  assert.equal((await callMock('tally')).open, turns.length, 'Not every turn was open at once.');

  await callMock('configure', { hold: false });
  await Promise.all(turns);
  await fleet.verifyAndClose();
  return { figures: { midTurnKiB: slope }, stoppedAt, details: { samples } };
};
