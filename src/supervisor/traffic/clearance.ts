import type { AttemptReport, Permit, PermitRequest } from '../../protocol/attempt.js';
import { RookeryError } from '../../protocol/errors.js';
import type { Provider } from '../providers/provider.js';
import type { Ledger } from './budget.js';
import type { Departure } from './congestion.js';
import type { Lane, Ticket } from './lane.js';
import { Reservation } from './reservation.js';
import type { Pass, SharedLimits } from './shared-limits.js';
import { SharedReservation } from './shared-reservation.js';

/**
 * One request's way through its lane and then its budgets, and back out. The lane comes first, so that a tenant who is
 * being throttled holds nothing of a budget that others share.
 */
export class Clearance implements Ticket {
  readonly inputTokens: number;
  readonly maxOutputTokens: number | undefined;
  readonly hasFallback: boolean;
  readonly size: number;
  tokensCharged = 0;
  departure: Departure | undefined;
  pass: Pass | undefined;
  previous: Ticket | undefined;
  next: Ticket | undefined;
  isDecided = false;
  readonly #decision = Promise.withResolvers<Permit>();
  readonly #reservation: Reservation | undefined;
  readonly #sharedReservation: SharedReservation | undefined;
  #lane: Lane | undefined;
  #isInLine = false;
  #wasPermitted = false;
  #isUnseated = false;
  #hasWaited = false;

  constructor(
    request: PermitRequest,
    size: number,
    provider: Provider,
    lane: Lane | undefined,
    ledgers: readonly Ledger[],
    shared: SharedLimits | undefined,
  ) {
    this.inputTokens = request.likelyInputTokens;
    this.maxOutputTokens = request.maxOutputTokens;
    this.hasFallback = request.hasFallback;
    this.size = size;
    const own = shared ? ledgers.filter(({ owner }) => owner === 'turn') : ledgers;
    if (own.length > 0) this.#reservation = new Reservation(own, provider, request, size, (made) => this.#goOn(made));
    if (shared && own.length < ledgers.length) {
      const others = ledgers.filter((ledger) => !own.includes(ledger));
      this.#sharedReservation = new SharedReservation(shared, others, provider.price, request, size);
    }

    const refusal = this.#reservation?.refusal();
    this.#lane = refusal ? undefined : lane;
    this.#isInLine = this.#lane !== undefined;
    if (refusal) this.#decide(refusal);
    else if (lane) lane.enter(this, request.wasRefused);
    else this.go();
    this.#hasWaited = !this.isDecided;
  }

  get permit(): Promise<Permit> {
    return this.#decision.promise;
  }

  get isInLane(): boolean {
    return this.#lane !== undefined;
  }

  go(): void {
    this.#isInLine = false;
    if (this.#reservation) this.#reservation.tryAgain();
    else this.#goOn({});
  }

  giveUp(reason?: RookeryError): void {
    this.#lane = undefined;
    this.#decide(reason ?? { isShut: true });
  }

  /** Its turn has a slot again, or needs none any more. */
  noteSeated(): void {
    if (!this.#isUnseated) return;
    this.#isUnseated = false;
    this.#lane?.countUnseated(-1);
  }

  /** Gives back all that it holds. With no report, the turn was stopped or its shard died. */
  close(report?: AttemptReport, hasShardDied = false): void {
    this.noteSeated();
    const lane = this.#lane;
    this.#lane = undefined;
    if (this.#isInLine) lane?.line.leave(this);
    else lane?.leave(this, report);
    this.#reservation?.settle(report, this.#wasPermitted && hasShardDied);
    this.#sharedReservation?.settle(report, this.#wasPermitted && hasShardDied);
  }

  /** For a turn that is stopped while it waits. */
  withdraw(reason: RookeryError): void {
    this.#decide(reason);
  }

  /** From the budgets that this runtime keeps to those that it shares. */
  #goOn(decision: Permit | RookeryError): void {
    if (!this.#sharedReservation || this.isDecided || decision instanceof RookeryError) this.#decide(decision);
    else void this.#sharedReservation.reserve(decision.outputTokens, (made) => this.#decide(made));
  }

  #decide(decision: Permit | RookeryError): void {
    if (this.isDecided) return;
    this.isDecided = true;
    if (decision instanceof RookeryError) {
      this.#decision.reject(decision);
      // Not at once: this may be running inside the lane's own loop.
      queueMicrotask(() => this.close());
    } else {
      this.#wasPermitted = true;
      this.#isUnseated = this.#hasWaited;
      if (this.#hasWaited) this.#lane?.countUnseated(1);
      this.#decision.resolve(this.#lane?.isFlowing ? { ...decision, isProbing: true } : decision);
    }
  }
}
