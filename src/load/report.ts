import type { Usage } from '../index.js';
import type { Settings } from './options.js';

export const PERCENTILES = ['p10', 'p25', 'p50', 'p75', 'p90', 'p95', 'p99'] as const;
export const STATISTICS = ['min', ...PERCENTILES, 'max', 'mean'] as const;

/** Percentiles are right to 0.1%. With no samples, every figure is `null`. */
export type Summary = { count: number } & Record<(typeof STATISTICS)[number], number | null>;

export interface Counts {
  /** Always `ok + failed + cancelled`, once the test has ended. */
  sent: number;
  ok: number;
  failed: number;
  cancelled: number;
}

export interface Progress extends Counts {
  /** Below zero during the warm-up. */
  elapsedMs: number;
  open: number;
  /** The rate on offer, which a sweep changes. */
  rate: number | undefined;
}

export interface TurnFigures extends Counts {
  /** The request's place in its conversation, from 1. */
  turn: number;
  ttftMs: Summary;
  latencyMs: Summary;
  /** Of the request's first model call. */
  meanInputTokens: number | null;
}

export interface ErrorCount {
  code: string;
  status: number | undefined;
  /** The system's code, such as `ECONNREFUSED`. */
  cause: string | undefined;
  count: number;
  /** The first one's. */
  message: string;
}

/** A slice of the test's time. */
export interface Interval {
  atMs: number;
  /** The requests that were sent in it, and those that ended in it. */
  sent: number;
  ok: number;
  failed: number;
  peakOpen: number;
  /** Of the requests that were due in it. */
  meanTtftMs: number | null;
  maxTtftMs: number | null;
}

/** The model calls of the requests that succeeded. One with tool rounds makes several. */
export interface CallFigures {
  count: number;
  /** Attempts that were made again. */
  retries: number;
  /** From the call's own start, and so without the client's lag. */
  ttftMs: Summary;
  inputTokens: Summary;
  outputTokens: Summary;
}

/** The tool rounds of the requests that succeeded. */
export interface ToolRounds {
  planned: number;
  /** The model called the tool, and got its result. */
  byModel: number;
  /** The model did not, so the result went as a message. */
  asText: number;
}

export interface ClientFigures {
  /** If so, the figures say more about this machine than about the server. */
  wasBottleneck: boolean;
  /** From a request's scheduled arrival to the start of its first model call. */
  lagMs: Summary;
  /** The process's CPU time, as a share of all cores. */
  cpuShare: number;
  peakOpen: number;
}

/** What was measured. Times are of the requests that succeeded, and count from their scheduled arrival. */
export interface Figures extends Counts {
  elapsedMs: number;
  /** Failed requests, as a share of those that were not cancelled. */
  errorRate: number | null;
  /** Those that succeeded within the targets, likewise. */
  goodShare: number | null;
  /** Requests a second: asked for, really sent, answered, and answered within the targets. */
  offeredRate: number | null;
  sentRate: number | null;
  achievedRate: number;
  goodput: number;
  inputTokensPerSecond: number;
  outputTokensPerSecond: number;
  ttftMs: Summary;
  /** Time for each output token after the first. */
  tpotMs: Summary;
  chunkGapMs: Summary;
  latencyMs: Summary;
  /** Of failed and cancelled requests too. */
  usage: Usage;
  errors: ErrorCount[];
  byTurn: TurnFigures[];
  calls: CallFigures;
  toolRounds: ToolRounds;
  /** Requests whose conversation outgrew the model's window, and was summarised. */
  compacted: number;
  /** Requests of the warm-up that failed, even after it ended. They are in no other figure. */
  failedInWarmup: number;
  client: Omit<ClientFigures, 'wasBottleneck'>;
  intervalMs: number;
  timeline: Interval[];
}

export interface Verdict {
  threshold: string;
  /** `null` if there was nothing to measure, which fails. */
  value: number | null;
  passed: boolean;
}

/** The settings that the test ran with. They hold no key and no prompt. */
export interface ReportedSettings
  extends Omit<Settings, 'provider' | 'prompts' | 'extraBody' | 'thresholds' | 'signal' | 'onProgress'> {
  baseUrl: string | undefined;
  model: string;
  maxRetries: number;
  /** How many were given. */
  prompts: number | undefined;
}

export interface LoadReport extends Figures {
  /** Something succeeded, every threshold held, and the test ran to its end. */
  passed: boolean;
  interrupted: boolean;
  startedAt: string;
  settings: ReportedSettings;
  client: ClientFigures;
  thresholds: Verdict[];
  /** What a reader must know before trusting the figures. */
  notes: string[];
}

export interface SweepReport {
  /** A rate passed, and the sweep ran to its end. */
  passed: boolean;
  /** The highest rate that passed, in requests a second. With `turns`, it is no more than was really sent. */
  highestRate: number | null;
  /** What kept it from being higher. */
  limitedBy: 'server' | 'client' | 'maxRate' | 'interruption';
  /** One for each rate, in the order that they were tried. */
  stages: LoadReport[];
}
