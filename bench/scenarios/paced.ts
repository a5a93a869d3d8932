import { Fleet } from '../harness/fleet.ts';
import { callMock } from '../harness/mock-control.ts';
import type { Scenario } from '../harness/scenario.ts';
import { timeTurns } from '../harness/timing.ts';
import { REPLY_CHUNKS } from '../workload.ts';

const CHUNK_DELAY_MS = 20;

/** 500 turns at once, with chunks that arrive one by one as a real model's do. */
export const run: Scenario = async (job) => {
  const lanes = job.quick ? 20 : 500;
  const fleet = await Fleet.start(job, { concurrency: lanes });
  await fleet.warmUp(job);
  fleet.growTo(lanes);

  await callMock('configure', { chunkDelayMs: CHUNK_DELAY_MS });
  // Starts are spread over the length of one reply, so that the lanes do not move in step.
  const rampMs = job.quick ? 0 : REPLY_CHUNKS.length * CHUNK_DELAY_MS;
  const timing = await timeTurns(fleet, () => fleet.keepBusy(job.quick ? 0 : 3500, lanes, rampMs));

  await fleet.verifyAndClose();
  return { figures: { pacedCpuMsPerTurn: timing.cpuMsPerTurn }, details: timing };
};
