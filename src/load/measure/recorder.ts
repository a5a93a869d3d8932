import { availableParallelism } from 'node:os';
import type { RookeryError, Step } from '../../index.js';
import { addUsage, noUsage } from '../../protocol/usage.js';
import { MAX_OPEN_REQUESTS, type Settings } from '../options.js';
import type { Counts, ErrorCount, Figures, Progress, TurnFigures } from '../report.js';
import { now } from '../traffic/clock.js';
import type { Result } from '../traffic/conversation.js';
import { Distribution, ratio, rounded } from './distribution.js';
import { Timeline } from './timeline.js';
import { hasOutput, meets, type Timing, timingOf } from './timing.js';

export interface Request {
  /** Its place in its conversation, from 0. */
  turn: number;
  dueAt: number;
  isMeasured: boolean;
}

type Failure = Pick<RookeryError, 'message' | 'status' | 'cause'> & { code: string };

export const CLIENT_LIMIT = {
  code: 'CLIENT_LIMIT',
  message: `${MAX_OPEN_REQUESTS} requests were already open, so this one never left. Lower the rate, or set 'timeoutMs'.`,
};

const EMPTY_REPLY = {
  code: 'EMPTY_REPLY',
  message: `The server ended its reply with no text, reasoning or tool call. If the limit cut it off, raise 'outputTokens'.`,
};

/** The figures that are kept for the whole test, and again for each turn number. */
class Tally {
  readonly counts: Counts = { sent: 0, ok: 0, failed: 0, cancelled: 0 };
  readonly ttftMs = new Distribution();
  readonly latencyMs = new Distribution();
  inputTokens = 0;

  figures(): Omit<TurnFigures, 'turn' | 'meanInputTokens'> {
    return { ...this.counts, ttftMs: this.ttftMs.summary(), latencyMs: this.latencyMs.summary() };
  }
}

/** Turns results into figures as they come, in memory that does not grow with their number. */
export class Recorder {
  /** When the warm-up ends. */
  readonly startAt: number;
  open = 0;
  readonly #settings: Settings;
  readonly #total = new Tally();
  readonly #byTurn: Tally[] = [];
  readonly #errors = new Map<string, ErrorCount>();
  readonly #timeline = new Timeline();
  readonly #usage = noUsage();
  readonly #tpotMs = new Distribution();
  readonly #chunkGapMs = new Distribution();
  readonly #lagMs = new Distribution();
  readonly #calls = { ttftMs: new Distribution(), inputTokens: new Distribution(), outputTokens: new Distribution() };
  readonly #sums = { good: 0, calls: 0, retries: 0, roundsAsText: 0, compacted: 0, failedInWarmup: 0 };
  /** All that was answered after the warm-up. What the warm-up left open is in it, as it took the server's time. */
  readonly #flow = { ok: 0, good: 0, inputTokens: 0, outputTokens: 0 };
  readonly #cpuAtFirst = process.cpuUsage();
  #firstSentAt = 0;
  #lastSentAt = 0;
  #lastEndedAt = 0;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.startAt = now() + settings.warmupMs;
  }

  sent(request: Request): void {
    this.#changeOpen(1);
    if (!request.isMeasured) return;
    this.#lastSentAt = now();
    this.#firstSentAt ||= this.#lastSentAt;
    this.#count(request, 'sent');
  }

  dropped(request: Request): void {
    this.#changeOpen(-1);
    this.#addFailure(request, CLIENT_LIMIT);
  }

  ended(request: Request, result: Result): void {
    const { steps, usage, endedAt } = result;
    const error = result.error ?? (steps.some(hasOutput) ? undefined : EMPTY_REPLY);
    this.#changeOpen(-1);
    this.#lastEndedAt = Math.max(this.#lastEndedAt, endedAt);
    if (request.isMeasured) addUsage(this.#usage, usage);
    if (error) {
      this.#addFailure(request, error);
      return;
    }
    if (endedAt < this.startAt) return;
    const timing = timingOf(request.dueAt, result);
    const good = Number(meets(timing, this.#settings.targets));
    this.#flow.ok++;
    this.#flow.good += good;
    this.#flow.inputTokens += usage.inputTokens;
    this.#flow.outputTokens += usage.outputTokens;
    if (!request.isMeasured) return;
    this.#sums.good += good;
    this.#addSuccess(request, result, timing);
  }

  progress(): Progress {
    return { ...this.#total.counts, elapsedMs: now() - this.startAt, open: this.open, rate: this.#settings.rate };
  }

  figures(): Figures {
    const { rate, toolCalls, warmupMs, durationMs = 0, requests = Infinity, signal } = this.#settings;
    const { sent, ok, failed } = this.#total.counts;
    const { good, calls, retries, roundsAsText, compacted, failedInWarmup } = this.#sums;
    // A quiet end is still part of a test that ran for its whole duration.
    const elapsedMs = Math.max(this.#lastEndedAt - this.startAt, sent >= requests || signal?.aborted ? 0 : durationMs);
    const perSecond = (count: number): number => rounded(ratio(count * 1000, elapsedMs) ?? 0);
    const sentRate = ratio((sent - 1) * 1000, this.#lastSentAt - this.#firstSentAt);
    const { user, system } = process.cpuUsage(this.#cpuAtFirst);
    const timeline = this.#timeline.intervals();
    return {
      ...this.#total.figures(),
      tpotMs: this.#tpotMs.summary(),
      chunkGapMs: this.#chunkGapMs.summary(),
      elapsedMs: rounded(elapsedMs),
      errorRate: ratio(failed, ok + failed),
      goodShare: ratio(good, ok + failed),
      offeredRate: rate ?? null,
      sentRate: sentRate && rounded(sentRate),
      achievedRate: perSecond(this.#flow.ok),
      goodput: perSecond(this.#flow.good),
      inputTokensPerSecond: perSecond(this.#flow.inputTokens),
      outputTokensPerSecond: perSecond(this.#flow.outputTokens),
      usage: this.#usage,
      errors: [...this.#errors.values()].sort((a, b) => b.count - a.count),
      byTurn: this.#byTurn.flatMap((tally, at) => ({
        turn: at + 1,
        ...tally.figures(),
        meanInputTokens: ratio(tally.inputTokens, tally.counts.ok),
      })),
      calls: {
        count: calls,
        retries,
        ttftMs: this.#calls.ttftMs.summary(),
        inputTokens: this.#calls.inputTokens.summary(),
        outputTokens: this.#calls.outputTokens.summary(),
      },
      toolRounds: { planned: ok * toolCalls, byModel: calls - ok - roundsAsText, asText: roundsAsText },
      compacted,
      failedInWarmup,
      client: {
        lagMs: this.#lagMs.summary(),
        cpuShare: rounded((user + system) / 1000 / (now() - this.startAt + warmupMs) / availableParallelism()),
        peakOpen: Math.max(0, ...timeline.map(({ peakOpen }) => peakOpen)),
      },
      intervalMs: this.#timeline.intervalMs,
      timeline,
    };
  }

  #changeOpen(change: number): void {
    const elapsedMs = now() - this.startAt;
    if (elapsedMs >= 0) this.#timeline.at(elapsedMs).noteOpen(this.open, this.open + change);
    this.open += change;
  }

  /** Returns the tallies that the request belongs to. */
  #count({ turn }: Request, what: keyof Counts): Tally[] {
    this.#byTurn[turn] ??= new Tally();
    const tallies = [this.#total, this.#byTurn[turn]];
    for (const { counts } of tallies) counts[what]++;
    if (what !== 'cancelled') this.#timeline.at(now() - this.startAt)[what]++;
    return tallies;
  }

  #addFailure(request: Request, { code, status, message, cause: thrown }: Failure): void {
    if (!request.isMeasured) {
      if (code !== 'CANCELLED') this.#sums.failedInWarmup++;
      return;
    }
    this.#count(request, code === 'CANCELLED' ? 'cancelled' : 'failed');
    if (code === 'CANCELLED') return;
    const cause = (thrown as NodeJS.ErrnoException | undefined)?.code;
    const key = `${code} ${status} ${cause}`;
    const entry = this.#errors.get(key) ?? { code, status, cause, count: 0, message };
    entry.count++;
    this.#errors.set(key, entry);
  }

  #addSuccess(request: Request, { steps, roundsAsText }: Result, timing: Timing): void {
    for (const tally of this.#count(request, 'ok')) {
      tally.ttftMs.add(timing.ttftMs);
      tally.latencyMs.add(timing.latencyMs);
      tally.inputTokens += (steps[0] as Step).usage.inputTokens;
    }
    this.#timeline.at(request.dueAt - this.startAt).noteTtft(timing.ttftMs);
    if (timing.tpotMs !== undefined) this.#tpotMs.add(timing.tpotMs);
    if (timing.lagMs !== undefined) this.#lagMs.add(timing.lagMs);
    if (timing.wasCompacted) this.#sums.compacted++;
    this.#sums.roundsAsText += roundsAsText;
    for (const step of steps) this.#addCall(step);
  }

  #addCall(step: Step): void {
    const { attempts, firstTokenMs, usage, chunkTimesMs: times = [] } = step;
    this.#sums.calls++;
    this.#sums.retries += attempts - 1;
    if (hasOutput(step)) this.#calls.ttftMs.add(firstTokenMs);
    this.#calls.inputTokens.add(usage.inputTokens);
    this.#calls.outputTokens.add(usage.outputTokens);
    for (let at = 1; at < times.length; at++) this.#chunkGapMs.add((times[at] as number) - (times[at - 1] as number));
  }
}
