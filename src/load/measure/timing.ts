import type { Step } from '../../index.js';
import type { Targets } from '../options.js';
import type { Result } from '../traffic/conversation.js';

/** The times of one request that succeeded. */
export interface Timing {
  ttftMs: number;
  latencyMs: number;
  /** Unknown if no reply came in more than one chunk. */
  tpotMs: number | undefined;
  /** Unknown if the first model call was not the first attempt, since the wait was then not the client's doing. */
  lagMs: number | undefined;
  wasCompacted: boolean;
}

export function timingOf(dueAt: number, { steps, usage, endedAt }: Result): Timing {
  const first = steps[0] as Step;
  let streamingMs = 0;
  let streamedTokens = 0;
  let inputTokens = 0;
  for (const { chunkTimesMs = [], firstTokenMs, usage } of steps) {
    inputTokens += usage.inputTokens;
    if (chunkTimesMs.length < 2 || usage.outputTokens < 2) continue;
    streamingMs += (chunkTimesMs.at(-1) as number) - firstTokenMs;
    streamedTokens += usage.outputTokens - 1;
  }
  // Tokens that belong to no step went on a summary, unless they went on an attempt that failed.
  const wasCompacted = usage.inputTokens > inputTokens && steps.every(({ attempts }) => attempts === 1);
  return {
    ttftMs: first.startedAt + first.firstTokenMs - dueAt,
    latencyMs: endedAt - dueAt,
    tpotMs: streamedTokens > 0 ? streamingMs / streamedTokens : undefined,
    lagMs: first.attempts === 1 && !wasCompacted ? first.startedAt - dueAt : undefined,
    wasCompacted,
  };
}

export function meets(
  timing: Timing,
  { ttftMs = Infinity, tpotMs = Infinity, latencyMs = Infinity }: Targets,
): boolean {
  return timing.ttftMs <= ttftMs && (timing.tpotMs ?? 0) <= tpotMs && timing.latencyMs <= latencyMs;
}
