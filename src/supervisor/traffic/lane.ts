import type { AttemptReport } from '../../protocol/attempt.js';
import type { Queued } from '../mail/queue.js';
import { Congestion, type Departure } from './congestion.js';
import { Line } from './line.js';
import { Pacer } from './pacer.js';

export interface RateLimit {
  requestsPerMinute?: number | undefined;
  /** Input and output together. */
  tokensPerMinute?: number | undefined;
  /** Requests in flight. */
  maxConcurrent?: number | undefined;
}

/** A request's place in a lane. */
export interface Ticket extends Queued<Ticket> {
  readonly inputTokens: number;
  readonly maxOutputTokens: number | undefined;
  /** Set by the lane when it lets the request go. */
  tokensCharged: number;
  departure: Departure | undefined;
  go(): void;
}

/** Requests bunch a little on their way, so a limit is approached and not met. */
const HEADROOM = 0.98;

/** The whole fleet's traffic to one endpoint, model and key. */
export class Lane {
  readonly line = new Line<Ticket>();
  lastUsedAt = performance.now();
  readonly #requests = new Pacer();
  readonly #tokens = new Pacer();
  #maxConcurrent = Infinity;
  #inFlight = 0;
  #congestion: Congestion | undefined;
  /** A moving average, charged ahead for a reply's length and put right afterwards. */
  #outputTokens: number | undefined;
  #timer: NodeJS.Timeout | undefined;

  get isFlowing(): boolean {
    return this.#congestion?.isFlowing ?? false;
  }

  /** Whether it holds nothing that a new lane would not. */
  isSpent(now: number): boolean {
    return this.#inFlight === 0 && !this.line.first && this.#readyAt <= now;
  }

  /** Providers that share a lane share the strictest of their limits. */
  limitTo({ requestsPerMinute = Infinity, tokensPerMinute = Infinity, maxConcurrent = Infinity }: RateLimit): void {
    this.#requests.rate = Math.min(this.#requests.rate, (requestsPerMinute * HEADROOM) / 60_000);
    this.#tokens.rate = Math.min(this.#tokens.rate, (tokensPerMinute * HEADROOM) / 60_000);
    this.#maxConcurrent = Math.min(this.#maxConcurrent, maxConcurrent);
  }

  /** Returns whether the request may go now. Otherwise its `go` is called when it may. */
  enter(ticket: Ticket, atFront: boolean): boolean {
    const now = performance.now();
    if (!this.line.first && this.#hasRoom && this.#readyAt <= now) {
      this.#charge(ticket, now, false);
      return true;
    }
    this.line.join(ticket, atFront);
    this.#wakeWhenReady(now);
    return false;
  }

  /** Takes back the ticket of a request that was let go. With no report, it was never sent. */
  leave(ticket: Ticket, report: AttemptReport | undefined): void {
    const usage = report?.usage;
    this.#inFlight--;
    this.#tokens.amend((usage ? usage.inputTokens + usage.outputTokens : 0) - ticket.tokensCharged);
    if (usage && !report.failure) {
      this.#outputTokens = 0.9 * (this.#outputTokens ?? usage.outputTokens) + 0.1 * usage.outputTokens;
      this.#congestion?.noteAccepted(ticket.departure);
    }
    if (report?.failure?.kind === 'rate-limit') this.noteRefusal(report, ticket.departure);
    this.#advance();
  }

  noteRefusal({ failure }: AttemptReport, departure?: Departure): void {
    const now = performance.now();
    this.lastUsedAt = now;
    this.#congestion ??= new Congestion(now);
    this.#congestion.noteRefused(now, departure, failure?.retryAfterMs);
  }

  get #hasRoom(): boolean {
    return this.#inFlight < Math.min(this.#maxConcurrent, this.#congestion?.width ?? Infinity);
  }

  get #readyAt(): number {
    return Math.max(this.#requests.readyAt, this.#tokens.readyAt, this.#congestion?.readyAt ?? 0);
  }

  #charge(ticket: Ticket, now: number, hadToWait: boolean): void {
    const { inputTokens, maxOutputTokens } = ticket;
    // Servers count a request's output limit against it up front.
    ticket.tokensCharged = inputTokens + (maxOutputTokens ?? this.#outputTokens ?? 256);
    this.lastUsedAt = now;
    this.#inFlight++;
    this.#requests.spend(1, now);
    this.#tokens.spend(ticket.tokensCharged, now);
    if (this.#congestion?.isOver) this.#congestion = undefined;
    ticket.departure = this.#congestion?.noteSent(now, this.#inFlight, hadToWait);
  }

  #wakeWhenReady(now: number): void {
    this.#timer ??= setTimeout(this.#advance, Math.min(Math.max(this.#readyAt - now, 1), 60_000)).unref();
  }

  readonly #advance = (): void => {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const now = performance.now();
    for (let ticket = this.line.first; ticket && this.#hasRoom; ticket = this.line.first) {
      if (this.#readyAt > now) {
        this.#wakeWhenReady(now);
        return;
      }
      this.line.leave(ticket);
      this.#charge(ticket, now, true);
      ticket.go();
    }
  };
}
