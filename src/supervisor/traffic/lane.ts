import { type AttemptReport, LONGEST_COOL_DOWN_MS } from '../../protocol/attempt.js';
import { asRookeryError, type RookeryError } from '../../protocol/errors.js';
import { amountUsed } from './budget.js';
import { Congestion, type Departure } from './congestion.js';
import { Line, type Waiter } from './line.js';
import { Pacer } from './pacer.js';
import type { Pass, SharedLimits } from './shared-limits.js';

export interface RateLimit {
  requestsPerMinute?: number | undefined;
  /** Input and output together. */
  tokensPerMinute?: number | undefined;
  /** Requests in flight. */
  maxConcurrent?: number | undefined;
}

/** A request's place in a lane. */
export interface Ticket extends Waiter<Ticket> {
  readonly inputTokens: number;
  readonly maxOutputTokens: number | undefined;
  readonly hasFallback: boolean;
  /** Set by the lane when it lets the request go. */
  tokensCharged: number;
  departure: Departure | undefined;
  pass: Pass | undefined;
  go(): void;
  /** It is out of the line, and will not be let go. */
  giveUp(reason?: RookeryError): void;
}

/** Requests bunch a little on their way, so a limit is approached and not met. */
export const HEADROOM = 0.98;
const PASSES_AT_ONCE = 64;

/** Where a lane's limit is kept for other runtimes too, and the name by which they all know the lane. */
export interface Share {
  readonly limits: SharedLimits;
  readonly name: string;
}

/** The whole fleet's traffic to one endpoint, model and key. */
export class Lane {
  readonly line = new Line<Ticket>();
  lastUsedAt = performance.now();
  share: Share | undefined;
  /** Set if the limit is kept in `share`, and not here. */
  #sharedLimit: RateLimit | undefined;
  #isAsking = false;
  readonly #requests = new Pacer();
  readonly #tokens = new Pacer();
  #maxConcurrent = Infinity;
  #inFlight = 0;
  #unseated = 0;
  #congestion: Congestion | undefined;
  /** A moving average, charged ahead for a reply's length and put right afterwards. */
  #outputTokens: number | undefined;
  #timer: NodeJS.Timeout | undefined;

  get isFlowing(): boolean {
    return this.#congestion?.isFlowing(performance.now()) ?? false;
  }

  /** Whether it holds nothing that a new lane would not. */
  isSpent(now: number): boolean {
    return this.#inFlight === 0 && this.line.isEmpty && this.#readyAt <= now;
  }

  /** Of providers that share a lane, the last to use it with a limit sets the limit. */
  limitTo(limit: RateLimit): void {
    const isShared = this.share && Object.values(limit).some(Number.isFinite);
    const own: RateLimit = isShared ? {} : limit;
    const { requestsPerMinute = Infinity, tokensPerMinute = Infinity, maxConcurrent = Infinity } = own;
    this.#sharedLimit = isShared ? limit : undefined;
    this.#requests.rate = (requestsPerMinute * HEADROOM) / 60_000;
    this.#tokens.rate = (tokensPerMinute * HEADROOM) / 60_000;
    this.#maxConcurrent = maxConcurrent;
  }

  /** Calls the ticket's `go` or `giveUp`, now or later. */
  enter(ticket: Ticket, atFront: boolean): void {
    const now = performance.now();
    if (!this.#sharedLimit && !this.line.first && this.#hasRoom && this.#readyAt <= now) {
      this.#charge(ticket, now, false);
      ticket.go();
    } else if (this.#congestion?.isHopeless(now, ticket.hasFallback)) {
      ticket.giveUp();
    } else {
      this.line.join(ticket, atFront);
      if (this.#sharedLimit) this.#advance();
      else this.#wakeWhenReady(now);
    }
  }

  /** While a request that was let go waits for its turn's slot, no more are: they would all arrive together. */
  countUnseated(change: 1 | -1): void {
    this.#unseated += change;
    if (change < 0) this.#advance();
  }

  /** Takes back the ticket of a request that was let go. With no report, it was never sent. */
  leave(ticket: Ticket, report: AttemptReport | undefined): void {
    const usage = report?.usage;
    const { tokens } = amountUsed(report);
    const now = performance.now();
    this.#inFlight--;
    this.#tokens.amend(tokens - ticket.tokensCharged, now);
    if (usage && !report.failure) {
      this.#outputTokens = 0.9 * (this.#outputTokens ?? usage.outputTokens) + 0.1 * usage.outputTokens;
      this.#congestion?.noteAccepted(now, ticket.departure);
    }
    if (report?.failure?.kind === 'rate-limit') this.noteRefusal(report, ticket.departure);
    // After any cool-down has been told, so that no other runtime takes the place first.
    ticket.pass?.return(tokens);
    this.#advance();
  }

  noteRefusal({ failure }: AttemptReport, departure?: Departure): void {
    const ms = failure?.retryAfterMs;
    if (ms && ms <= LONGEST_COOL_DOWN_MS) this.share?.limits.coolDown(this.share.name, ms);
    this.coolDown(ms, departure);
  }

  coolDown(retryAfterMs: number | undefined, departure?: Departure): void {
    const now = performance.now();
    this.lastUsedAt = now;
    this.#congestion ??= new Congestion(now);
    this.#congestion.noteRefused(now, departure, retryAfterMs);
    if (!this.#congestion.isHopeless(now, true)) return;
    for (let ticket = this.line.first, next = ticket?.next; ticket; ticket = next, next = ticket?.next) {
      if (!this.#congestion.isHopeless(now, ticket.hasFallback)) continue;
      this.line.leave(ticket);
      ticket.giveUp();
    }
  }

  get #hasRoom(): boolean {
    return this.#unseated === 0 && this.#inFlight < Math.min(this.#maxConcurrent, this.#congestion?.width ?? Infinity);
  }

  get #readyAt(): number {
    return Math.max(this.#requests.readyAt, this.#tokens.readyAt, this.#congestion?.readyAt ?? 0);
  }

  /** Servers count a request's output limit against it up front. */
  #tokensOf({ inputTokens, maxOutputTokens }: Ticket): number {
    return inputTokens + (maxOutputTokens ?? this.#outputTokens ?? 256);
  }

  #charge(ticket: Ticket, now: number, hadToWait: boolean): void {
    ticket.tokensCharged = this.#tokensOf(ticket);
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
      if (this.share && this.#sharedLimit) {
        if (!this.#isAsking) void this.#askForPasses(this.share, this.#sharedLimit);
        return;
      }
      this.#letGo(ticket, now);
    }
  };

  #letGo(ticket: Ticket, now: number): void {
    this.line.leave(ticket);
    this.#charge(ticket, now, true);
    ticket.go();
  }

  /** The requests that only a shared limit holds back. After a refusal they are paced here too, so it is one at a time. */
  #readyTickets(): Ticket[] {
    if (!this.#hasRoom || this.#readyAt > performance.now()) return [];
    const most = this.#congestion ? 1 : PASSES_AT_ONCE;
    const tickets: Ticket[] = [];
    for (let ticket = this.line.first; ticket && tickets.length < most; ticket = ticket.next) tickets.push(ticket);
    return tickets;
  }

  async #askForPasses({ limits, name }: Share, limit: RateLimit): Promise<void> {
    this.#isAsking = true;
    try {
      const passes = await limits.pass(name, limit, () => this.#readyTickets().map((each) => this.#tokensOf(each)));
      const tickets = this.#readyTickets();
      for (const [index, pass] of passes.entries()) {
        const ticket = tickets[index];
        if (ticket) {
          ticket.pass = pass;
          this.#letGo(ticket, performance.now());
        } else {
          pass.return(0);
        }
      }
    } catch (thrown) {
      const reason = asRookeryError(thrown, 'MODULE_FAILED', 'A rate limit was not read');
      for (let ticket = this.line.first; ticket; ticket = this.line.first) {
        this.line.leave(ticket);
        ticket.giveUp(reason);
      }
    }
    this.#isAsking = false;
    this.#advance();
  }
}
