import { LONGEST_COOL_DOWN_MS } from '../../protocol/attempt.js';
import { Pacer } from './pacer.js';

/** Requests a millisecond: where the search starts, how fast it climbs with each request, and its floor. */
const FIRST_RATE = 10 / 1000;
const FIRST_CLIMB = 4 / 1000;
const LOWEST_RATE = 1 / 60_000;
const FIRST_COOL_DOWN_MS = 250;
const LONGEST_GUESSED_COOL_DOWN_MS = 30_000;
/** Probing goes by requests as well as seconds, so that even a slow lane has few of them refused. */
const REQUESTS_A_PROBE_STEP = 25;
/** By now the rate has grown some hundred times with no refusal: the limit is gone. */
const LAST_PROBE_STEP = 40;

/**
 * Finds, from its refusals alone, how fast and how wide an endpoint will go.
 *
 * A server's allowance is empty at each refusal, so what it accepted between two of them is its rate. After each
 * refusal, rate and concurrency drop to just under what was seen to work. They then grow along a cubic curve: slowly
 * at first, to stay near a limit that holds, and then fast, to find one that was raised.
 */
export class Congestion {
  /** Counts the adjustments. A request sent before the latest says nothing of the present rate. */
  epoch = 0;
  readonly #pacer = new Pacer();
  #coolUntil = 0;
  #epochStart: number;
  #sent = 0;
  #peakInFlight = 0;
  #refusalsInARow = 0;
  #probeStep = 0;
  /** Undefined during the first search. */
  #base: { rate: number; width: number } | undefined;

  constructor(now: number) {
    this.#epochStart = now;
    this.#pacer.rate = FIRST_RATE;
  }

  get readyAt(): number {
    return Math.max(this.#pacer.readyAt, this.#coolUntil);
  }

  /** How many requests may be in flight. */
  get width(): number {
    return this.#base ? Math.ceil(this.#base.width * this.#growth) : Infinity;
  }

  get isOver(): boolean {
    return this.#probeStep >= LAST_PROBE_STEP;
  }

  /** The limits grow only while they hold requests back: an idle lane has learnt nothing. */
  noteSent(now: number, inFlight: number, hadToWait: boolean): void {
    const pacer = this.#pacer;
    this.#sent++;
    this.#peakInFlight = Math.max(this.#peakInFlight, inFlight);
    pacer.spend(1, now);
    if (!hadToWait) return;
    if (this.#base) {
      this.#probeStep += Math.min(1 / (this.#base.rate * 1000), 1 / REQUESTS_A_PROBE_STEP) / this.#growth;
      pacer.rate = this.#base.rate * this.#growth;
    } else {
      pacer.rate += FIRST_CLIMB;
    }
  }

  noteAccepted(): void {
    this.#refusalsInARow = 0;
  }

  /** `epoch` is the one that the request was sent in, if it had a permit at all. */
  noteRefused(now: number, epoch: number | undefined, retryAfterMs: number | undefined): void {
    if (epoch === this.epoch) this.#adjust(now);
    const guessMs = Math.min(FIRST_COOL_DOWN_MS * 2 ** this.#refusalsInARow, LONGEST_GUESSED_COOL_DOWN_MS);
    const waitMs = retryAfterMs !== undefined && retryAfterMs <= LONGEST_COOL_DOWN_MS ? retryAfterMs : guessMs;
    this.#coolUntil = Math.max(this.#coolUntil, now + waitMs * (1 + Math.random() / 10));
  }

  #adjust(now: number): void {
    const { rate } = this.#pacer;
    const accepted = (this.#sent - 1) / (now - this.#epochStart || 1);
    // Refusals of everything mean that the server is shut for now, not that it is slow.
    if (this.#sent > 1 || this.#refusalsInARow === 0) {
      this.#base = {
        rate: Math.max(0.97 * Math.min(Math.max(accepted, rate / 2), rate), LOWEST_RATE),
        width: Math.max(0.9 * (this.#peakInFlight - 1), 0.9),
      };
      this.#pacer.rate = this.#base.rate;
    }
    this.epoch++;
    this.#refusalsInARow++;
    this.#epochStart = now;
    this.#sent = this.#peakInFlight = this.#probeStep = 0;
  }

  get #growth(): number {
    return 1 + this.#probeStep / 50 + (this.#probeStep / 8) ** 3;
  }
}
