import type { FleetStats } from '../../../operations/stats.js';

const HISTORY_SECONDS = 300;

/** The figures at one time. One with none makes a gap in every line. */
export interface Sample {
  /** Seconds since the epoch. */
  time: number;
  stats?: FleetStats;
  /** For each second since the sample before. */
  rates?: { completed: number; failed: number; costUsd: number; tokens: number };
}

const tokensOf = ({ usage }: FleetStats): number => usage.inputTokens + usage.outputTokens;

/** Gives nothing across a restart, when the counts begin again. */
function ratesBetween(before: FleetStats, now: FleetStats): Sample['rates'] {
  const seconds = (now.uptimeMs - before.uptimeMs) / 1000;
  const rateOf = (total: (stats: FleetStats) => number): number => (total(now) - total(before)) / seconds;
  const rates = {
    completed: rateOf((stats) => stats.completedTurns),
    failed: rateOf((stats) => stats.failedTurns),
    costUsd: rateOf((stats) => stats.usage.costUsd ?? 0),
    tokens: rateOf(tokensOf),
  };
  return seconds > 0 && Object.values(rates).every((rate) => rate >= 0) ? rates : undefined;
}

export function withSample(history: Sample[], stats: FleetStats | undefined): Sample[] {
  const time = Date.now() / 1000;
  const before = history.at(-1)?.stats;
  const recent = history.filter((sample) => sample.time > time - HISTORY_SECONDS && sample.time < time);
  return [...recent, { time, stats, rates: before && stats && ratesBetween(before, stats) }];
}
