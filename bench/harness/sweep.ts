import { deadline, KiB, kibPerAgent, type MemorySample, MiB, settledRss } from './measure.ts';
import type { Job } from './scenario.ts';

export interface SweepPlan {
  goal: number;
  /** Growth that is well clear of the noise in RSS. */
  enoughMiB: number;
  maxMs: number;
}

export interface Sweep {
  slope: number;
  stoppedAt: number | undefined;
  samples: MemorySample[];
}

/** Close together at first, where a heavy subject's sweep ends. */
const SIZES = [500, 1000, 1500, 2000, 3000, 4000, 5000, 6000, 8000, 10_000, 12_000, 14_000, 16_000, 18_000, 20_000];
const QUICK_SIZES = [20, 40, 60];
const MIN_SAMPLES = 3;

/**
 * Grows a fleet step by step, and fits a line to its RSS. The first sample comes after a step, so that one-off costs
 * stay out of the slope. Peers need minutes to reach the goal, so theirs ends once it has grown enough to fit, or has
 * run out of time.
 */
export async function sweep(job: Job, plan: SweepPlan, growTo: (agents: number) => Promise<void>): Promise<Sweep> {
  const sizes = job.quick ? QUICK_SIZES : SIZES.filter((size) => size <= plan.goal);
  const mayStopEarly = !job.patient && job.subject !== 'rookery';
  const isOutOfTime = deadline(plan.maxMs);
  const samples: MemorySample[] = [];
  for (const agents of sizes) {
    await growTo(agents);
    samples.push({ agents, rss: await settledRss() });
    if (!mayStopEarly || samples.length < MIN_SAMPLES) continue;
    if (isOutOfTime() || (kibPerAgent(samples) * KiB * agents) / MiB >= plan.enoughMiB) break;
  }
  const reached = samples.at(-1)?.agents;
  return { slope: kibPerAgent(samples), stoppedAt: reached === plan.goal ? undefined : reached, samples };
}
