import { setTimeout as sleep } from 'node:timers/promises';

export const KiB = 2 ** 10;
export const MiB = 2 ** 20;

export interface MemorySample {
  agents: number;
  rss: number;
}

/** User and system time of every thread in the process. */
export function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Whole-process RSS after a full collection of the main thread, the only one that a user can collect. */
export async function settledRss(): Promise<number> {
  if (!globalThis.gc) throw new Error('Node must be run with --expose-gc.');
  // This flavour also hands free pages back to the system, which V8 does in the background.
  globalThis.gc({ type: 'major', execution: 'sync', flavor: 'last-resort' });
  await sleep(100);
  return process.memoryUsage.rss();
}

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;

/** The least-squares slope of RSS against fleet size. */
export function kibPerAgent(samples: MemorySample[]): number {
  const meanAgents = mean(samples.map(({ agents }) => agents));
  const covariance = mean(samples.map(({ agents, rss }) => (agents - meanAgents) * rss));
  return covariance / mean(samples.map(({ agents }) => (agents - meanAgents) ** 2)) / KiB;
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return mean(sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1));
}

/** Makes a test of whether `ms` have passed since now. */
export function deadline(ms: number): () => boolean {
  const end = performance.now() + ms;
  return () => performance.now() >= end;
}
