import type { Fleet } from './fleet.ts';
import { cpuMs } from './measure.ts';
import { callMock } from './mock-control.ts';

export interface Timing {
  turns: number;
  turnsPerSecond: number;
  cpuMsPerTurn: number;
  /** Not part of `cpuMsPerTurn`, but taken from the same cores. */
  mockCpuMsPerTurn: number;
  /** The most requests that the mock has had open at once. */
  peakOpen: number;
}

/** Times `work`, which starts and ends with no turn open, so that only whole turns are counted. */
export async function timeTurns(fleet: Fleet, work: () => Promise<void>): Promise<Timing> {
  const mockBefore = await callMock('tally');
  const before = { turns: fleet.turns, cpu: cpuMs(), time: performance.now() };
  await work();
  const turns = fleet.turns - before.turns;
  const turnsPerSecond = (turns * 1000) / (performance.now() - before.time);
  const cpuMsPerTurn = (cpuMs() - before.cpu) / turns;
  const { peakOpen, cpuMs: mockCpu } = await callMock('tally');
  return { turns, turnsPerSecond, cpuMsPerTurn, mockCpuMsPerTurn: (mockCpu - mockBefore.cpuMs) / turns, peakOpen };
}
