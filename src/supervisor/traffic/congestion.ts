import { LONGEST_COOL_DOWN_MS } from '../../protocol/attempt.js';
import { Pacer } from './pacer.js';

/** Rates are in requests a millisecond. */
const FIRST_RATE = 10 / 1000;
const LOWEST_RATE = 1 / 60_000;
/** No endpoint's limit is this high: it has been lifted. */
const UNLIMITED_RATE = 100;
/** The gain is the share by which a limit grows in a millisecond. */
const HIGHEST_GAIN = 3 / 1000;
const LOWEST_GAIN = HIGHEST_GAIN / 2 ** 14;
/** The gain falls by four doublings at each adjustment, and doubles once for this many requests a refusal. */
const GAIN_CUT = 16;
const REQUESTS_A_DOUBLING = 15;
const LONGEST_DOUBLING_MS = 4000;
const FIRST_COOL_DOWN_MS = 200;
const LONGEST_GUESSED_COOL_DOWN_MS = 30_000;
const LONGEST_WAIT_WITH_FALLBACK_MS = 5000;
/** A few refusals running are chance, if the endpoint answered a request this lately. */
const LATELY_MS = 5000;
/** Well past the minute that a limit's window lasts. */
const LONGEST_SHUT_MS = 120_000;

/** The state of a lane when a request was let go. */
export interface Departure {
  epoch: number;
  /** Counting this request. */
  inFlight: number;
  /** How many had gone before it in its epoch. */
  position: number;
  at: number;
  rate: number;
}

/**
 * Finds, from its refusals alone, how fast and how wide an endpoint will go.
 *
 * A server's allowance is empty at each refusal, so what it accepted between two of them is its rate. Refusals that
 * keep coming at one number of requests in flight show a limit on concurrency instead. Whichever limit holds requests
 * back then grows again, at a gain that each refusal cuts and each calm spell doubles. So the lane stays near a limit
 * that holds, at the cost of a few refusals in a hundred, and soon finds one that was raised.
 */
export class Congestion {
  readonly #pacer = new Pacer();
  #width = Infinity;
  #gain = HIGHEST_GAIN;
  #coolUntil = 0;
  #coolDownMs = 0;
  #shutEpochs = 0;
  #lastRefusedAtWidth = 0;
  /** An epoch ends at the first refusal of a request that was sent in it. Later ones say nothing of the new rate. */
  #epoch = 0;
  #epochStart: number;
  #lastOpenAt: number;
  #lastAcceptedAt = -Infinity;
  #sent = 0;
  #lastSentAt = 0;
  #refusals = 1;

  constructor(now: number) {
    this.#epochStart = this.#lastOpenAt = now;
    this.#pacer.rate = FIRST_RATE;
  }

  get readyAt(): number {
    return Math.max(this.#pacer.readyAt, this.#coolUntil);
  }

  /** How many requests may be in flight. One is enough to see whether a server that was shut has opened. */
  get width(): number {
    return this.#shutEpochs > 1 ? 1 : Math.floor(this.#width);
  }

  /** Whether the endpoint is taking requests, so that a refusal is only the price of finding its limit. */
  isFlowing(now: number): boolean {
    return (this.#shutEpochs === 0 && this.#epoch > 0) || now - this.#lastAcceptedAt < LATELY_MS;
  }

  /** Whether a request that would have to wait is better failed, so that it can fall back if it has somewhere to go. */
  isHopeless(now: number, hasFallback: boolean): boolean {
    if (hasFallback) return this.#shutEpochs > 1 || this.#coolUntil - now > LONGEST_WAIT_WITH_FALLBACK_MS;
    return this.#shutEpochs > 1 && now - this.#lastOpenAt > LONGEST_SHUT_MS;
  }

  get isOver(): boolean {
    return this.#pacer.rate > UNLIMITED_RATE;
  }

  /** Limits grow only while they hold requests back: an idle lane has learnt nothing. */
  noteSent(now: number, inFlight: number, hadToWait: boolean): Departure {
    const pacer = this.#pacer;
    const sinceMs = Math.min(now - Math.max(this.#lastSentAt, this.#coolUntil), LONGEST_DOUBLING_MS);
    this.#lastSentAt = now;
    pacer.readyAt = Math.max(pacer.readyAt, this.#coolUntil);
    pacer.spend(1, now);
    if (hadToWait && this.#shutEpochs < 2) {
      const growth = 1 + Math.min(this.#gain * sinceMs, 0.5);
      if (inFlight >= this.width) this.#width *= growth;
      else pacer.rate *= growth;
      const doublingMs = Math.min(2 * this.#coolDownMs, LONGEST_DOUBLING_MS);
      const doublings = Math.min(1 / (REQUESTS_A_DOUBLING * this.#refusals), sinceMs / (doublingMs + 1));
      this.#gain = Math.min(this.#gain * 2 ** doublings, HIGHEST_GAIN);
    }
    return { epoch: this.#epoch, inFlight, position: this.#sent++, at: now, rate: pacer.rate };
  }

  noteAccepted(now: number, departure: Departure | undefined): void {
    this.#lastAcceptedAt = now;
    if (departure?.epoch === this.#epoch) this.#shutEpochs = 0;
  }

  /** A request that was sent before the endpoint first pushed back has no `departure`. */
  noteRefused(now: number, departure: Departure | undefined, retryAfterMs: number | undefined): void {
    if (departure?.epoch === this.#epoch) this.#adjust(now, departure);
    else if (departure) this.#refusals++;
    const guessMs = Math.min(FIRST_COOL_DOWN_MS * 2 ** this.#shutEpochs, LONGEST_GUESSED_COOL_DOWN_MS);
    this.#coolDownMs = retryAfterMs !== undefined && retryAfterMs <= LONGEST_COOL_DOWN_MS ? retryAfterMs : guessMs;
    const jitterMs = Math.min(this.#coolDownMs / 10, 1000) * Math.random();
    this.#coolUntil = Math.max(this.#coolUntil, now + this.#coolDownMs + jitterMs);
  }

  #adjust(now: number, { inFlight, position, at, rate }: Departure): void {
    const pacer = this.#pacer;
    // It kept growing while the refusal was on its way back.
    pacer.rate = Math.min(pacer.rate, rate);
    const wasAtWidth = inFlight >= this.width;
    const isSameWidth = Math.abs(inFlight - this.#lastRefusedAtWidth) <= inFlight / 20;
    this.#lastRefusedAtWidth = inFlight;
    if (inFlight > 1 && (wasAtWidth || isSameWidth)) this.#width = inFlight - 1;

    // A server that refuses the first request after a cool-down is shut for now, which says nothing of its rate.
    if (this.#shutEpochs === 0) this.#lastOpenAt = now;
    this.#shutEpochs = position === 0 ? this.#shutEpochs + 1 : 0;
    if (position > 0) {
      this.#gain = Math.max(this.#gain / GAIN_CUT, LOWEST_GAIN);
      const accepted = position / (at - this.#epochStart);
      const least = pacer.rate * (this.#gain >= HIGHEST_GAIN / GAIN_CUT / 2 || position < 10 ? 0.5 : 0.9);
      if (!wasAtWidth || inFlight === 1)
        pacer.rate = Math.max(0.97 * Math.min(Math.max(accepted, least), pacer.rate), LOWEST_RATE);
    }
    this.#epoch++;
    this.#epochStart = now;
    this.#sent = 0;
    this.#refusals = 1;
  }
}
