import type { AttemptReport, Permit, PermitRequest } from '../../protocol/attempt.js';
import type { RookeryError } from '../../protocol/errors.js';
import type { Provider } from '../providers/provider.js';
import { type Amount, amountOf, amountUsed, type Claim, type Ledger } from './budget.js';

/** Small requests may pass a large one that waits, but not for ever. */
const MAX_OVERTAKES = 256;

/**
 * One request's claim on the budgets that cover it.
 *
 * A request reserves the most that it could cost. One for which that is not free waits for those in flight to settle.
 * If it is then alone and still does not fit, it goes on its likely input and whatever output is left.
 */
export class Reservation implements Claim {
  previous: Claim | undefined;
  next: Claim | undefined;
  readonly size: number;
  readonly #ledgers: readonly Ledger[];
  readonly #provider: Provider;
  readonly #request: PermitRequest;
  readonly #onDecision: (decision: Permit | RookeryError) => void;
  #waitingAt: Ledger | undefined;
  #held: Amount | undefined;

  constructor(
    ledgers: readonly Ledger[],
    provider: Provider,
    request: PermitRequest,
    size: number,
    onDecision: (decision: Permit | RookeryError) => void,
  ) {
    this.#ledgers = ledgers;
    this.#provider = provider;
    this.size = size;
    this.#request = request;
    this.#onDecision = onDecision;
  }

  /** The error, if some budget could not pay for this request even with nothing else in flight. */
  refusal(): RookeryError | undefined {
    const cannotPay = (ledger: Ledger): boolean => {
      const input = ledger.forecast.inputTokens(this.#request);
      const least = Math.min(this.#request.wantedOutputTokens, ledger.forecast.leastOutput);
      return ledger.affordableOutput(input, this.#provider.price, true) < least;
    };
    return this.#ledgers.find(cannotPay)?.exceeded();
  }

  tryAgain(): boolean {
    const decision = this.refusal() ?? this.#reserve();
    const before = this.#waitingAt;
    if (decision === before) return false;
    before?.line.leave(this);
    this.#waitingAt = undefined;
    if ('line' in decision) {
      this.#waitingAt = decision;
      decision.line.join(this, false);
    } else {
      this.#onDecision(decision);
    }
    return true;
  }

  /** With no report, the request was either never let go, or lost with its shard and may have cost all it reserved. */
  settle(report: AttemptReport | undefined, wasLetGo: boolean): void {
    const waitingAt = this.#waitingAt;
    const held = this.#held;
    this.#waitingAt = this.#held = undefined;
    waitingAt?.line.leave(this);
    waitingAt?.advance();
    if (!held) return;

    const counted = amountUsed(report);
    if (report) for (const ledger of this.#ledgers) ledger.forecast.learn(this.#request, report);
    for (const ledger of this.#ledgers) ledger.settle(held, report || !wasLetGo ? counted : held);
    for (const ledger of this.#ledgers) ledger.advance();
  }

  /** The permit, or the ledger to wait at. */
  #reserve(): Permit | Ledger {
    const { price } = this.#provider;
    const wanted = this.#request.wantedOutputTokens;
    const likely = (ledger: Ledger): number => ledger.forecast.inputTokens(this.#request);
    const most = Math.max(this.#request.mostInputTokens, ...this.#ledgers.map(likely));
    let outputTokens = wanted;
    for (const ledger of this.#ledgers) {
      if (ledger.line.first && !this.#waitingAt && ledger.overtakes >= MAX_OVERTAKES) return ledger;
      const safe = ledger.affordableOutput(most, price);
      if (safe >= wanted) continue;
      if (ledger.reservations > 0) return ledger;
      const hopeful = ledger.affordableOutput(likely(ledger), price);
      outputTokens = Math.min(outputTokens, safe * 2 >= Math.min(hopeful, wanted) ? safe : hopeful);
    }

    this.#held = amountOf(most, outputTokens, price);
    for (const ledger of this.#ledgers) {
      ledger.reserve(this.#held);
      if (ledger.line.first && !this.#waitingAt) ledger.overtakes++;
    }
    return { outputTokens };
  }
}
