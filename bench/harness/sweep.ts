import { deadline, KiB, kibPerAgent, type MemorySample, MiB, settledRss } from './measure.ts';
import type { Job } from './scenario.ts';

export interface SweepPlan {
  goal: number;
  step: number;
  /** Growth that is well clear of the noise in RSS. */
  enoughMiB: number;
  maxMs: number;
}

export interface Sweep {
  slope: number;
  stoppedAt: number | undefined;
  samples: MemorySample[];
}

const MIN_SAMPLES = 4;
const QUICK_STEP = 25;

/**
 * Grows a fleet step by step, and fits a line to its RSS. The first sample comes after a step, so that one-off costs
 * stay out of the slope. Peers need minutes to reach the goal, so theirs ends once it has grown enough to fit, or has
 * run out of time.
 */
export async function sweep(job: Job, plan: SweepPlan, growTo: (agents: number) => Promise<void>): Promise<Sweep> {
  const step = job.quick ? QUICK_STEP : plan.step;
  const mayStopEarly = !job.patient && job.subject !== 'rookery';
  const isOutOfTime = deadline(plan.maxMs);
  const samples: MemorySample[] = [];
  let agents = 0;
  while (agents < plan.goal) {
    agents += step;
    await growTo(agents);
    samples.push({ agents, rss: await settledRss() });
    if (samples.length < MIN_SAMPLES) continue;
    const grownMiB = (kibPerAgent(samples) * KiB * (agents - step)) / MiB;
    if (job.quick || (mayStopEarly && (grownMiB >= plan.enoughMiB || isOutOfTime()))) break;
  }
  return { slope: kibPerAgent(samples), stoppedAt: agents < plan.goal ? agents : undefined, samples };
}
