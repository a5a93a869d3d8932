import type { Step } from '../../index.js';
import type { Targets } from '../options.js';
import type { Result } from '../traffic/conversation.js';

/** The times of one request that succeeded. */
export interface Timing {
  ttftMs: number;
  latencyMs: number;
  /** Unknown if no reply came in more than one chunk. */
  tpotMs: number | undefined;
  /** The most that it can have been, going by each call's whole time. A target is held to this if it is unknown. */
  tpotBoundMs: number;
  /** Unknown if the first model call was not the first attempt, since the wait was then not the client's doing. */
  lagMs: number | undefined;
  wasCompacted: boolean;
}

/** An empty reply has no first token, however soon it ended. */
export function hasOutput({ chunkTimesMs = [] }: Step): boolean {
  return chunkTimesMs.length > 0;
}

/** Some step must have output. */
export function timingOf(dueAt: number, { steps, usage, endedAt }: Result): Timing {
  const first = steps[0] as Step;
  const firstWithOutput = steps.find(hasOutput) as Step;
  let tpotBoundMs = 0;
  let streamingMs = 0;
  let streamedTokens = 0;
  let inputTokens = 0;
  for (const { chunkTimesMs = [], firstTokenMs, durationMs, usage } of steps) {
    inputTokens += usage.inputTokens;
    if (usage.outputTokens < 2) continue;
    tpotBoundMs = Math.max(tpotBoundMs, durationMs / (usage.outputTokens - 1));
    if (chunkTimesMs.length < 2) continue;
    streamingMs += (chunkTimesMs.at(-1) as number) - firstTokenMs;
    streamedTokens += usage.outputTokens - 1;
  }
  // Tokens that belong to no step went on a summary, unless they went on an attempt that failed.
  const wasCompacted = usage.inputTokens > inputTokens && steps.every(({ attempts }) => attempts === 1);
  return {
    ttftMs: firstWithOutput.startedAt + firstWithOutput.firstTokenMs - dueAt,
    latencyMs: endedAt - dueAt,
    tpotMs: streamedTokens > 0 ? streamingMs / streamedTokens : undefined,
    tpotBoundMs,
    lagMs: first.attempts === 1 && !wasCompacted ? first.startedAt - dueAt : undefined,
    wasCompacted,
  };
}

export function meets(
  timing: Timing,
  { ttftMs = Infinity, tpotMs = Infinity, latencyMs = Infinity }: Targets,
): boolean {
  return timing.ttftMs <= ttftMs && (timing.tpotMs ?? timing.tpotBoundMs) <= tpotMs && timing.latencyMs <= latencyMs;
}
