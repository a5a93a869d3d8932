import type { AttemptReport, Permit, PermitRequest } from '../../protocol/attempt.js';
import type { RookeryError } from '../../protocol/errors.js';
import type { Provider } from '../providers/provider.js';
import { type Amount, amountOf, type Claim, type Ledger } from './budget.js';
import { type Forecast, forecastOf } from './forecast.js';

const NOTHING: Amount = { tokens: 0, costUsd: 0 };

/**
 * One request's claim on the budgets that cover it.
 *
 * A request reserves the most that it could cost. One for which that is not free waits for those in flight to settle.
 * If it is then alone and still does not fit, it goes on its likely input and whatever output is left.
 */
export class Reservation implements Claim {
  previous: Claim | undefined;
  next: Claim | undefined;
  readonly #ledgers: readonly Ledger[];
  readonly #provider: Provider;
  readonly #forecast: Forecast;
  readonly #request: PermitRequest;
  readonly #onDecision: (decision: Permit | RookeryError) => void;
  #waitingAt: Ledger | undefined;
  #held: { amount: Amount; outputTokens: number } | undefined;

  constructor(
    ledgers: readonly Ledger[],
    provider: Provider,
    request: PermitRequest,
    onDecision: (decision: Permit | RookeryError) => void,
  ) {
    this.#ledgers = ledgers;
    this.#provider = provider;
    this.#forecast = forecastOf(provider);
    this.#request = request;
    this.#onDecision = onDecision;
  }

  /** The error, if some budget could not pay for this request even with nothing else in flight. */
  refusal(): RookeryError | undefined {
    const input = this.#forecast.inputTokens(this.#request);
    // A reply with less room than replies usually need would be paid for, and then thrown away.
    const least = Math.max(1, Math.min(this.#wantedOutput, Math.floor(this.#forecast.usualOutput)));
    return this.#ledgers
      .find((ledger) => ledger.affordableOutput(input, this.#provider.price, true) < least)
      ?.exceeded();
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

    const usage = report?.usage;
    const counted = usage ? { tokens: usage.inputTokens + usage.outputTokens, costUsd: usage.costUsd ?? 0 } : NOTHING;
    if (report) this.#forecast.learn(this.#request, held.outputTokens, report);
    for (const ledger of this.#ledgers) ledger.settle(held.amount, report || !wasLetGo ? counted : held.amount);
    for (const ledger of this.#ledgers) ledger.advance();
  }

  get #wantedOutput(): number {
    return this.#request.maxOutputTokens ?? this.#forecast.outputLimit;
  }

  /** The permit, or the ledger to wait at. */
  #reserve(): Permit | Ledger {
    const { price } = this.#provider;
    const wanted = this.#wantedOutput;
    const likely = this.#forecast.inputTokens(this.#request);
    const most = Math.max(likely, this.#request.mostInputTokens);
    let outputTokens = wanted;
    for (const ledger of this.#ledgers) {
      if (ledger.line.first && !this.#waitingAt) return ledger;
      const safe = ledger.affordableOutput(most, price);
      if (safe >= wanted) continue;
      if (ledger.reservations > 0) return ledger;
      const hopeful = ledger.affordableOutput(likely, price);
      outputTokens = Math.min(outputTokens, safe * 2 >= Math.min(hopeful, wanted) ? safe : hopeful);
    }

    this.#held = { amount: amountOf(most, outputTokens, price), outputTokens };
    for (const ledger of this.#ledgers) ledger.reserve(this.#held.amount);
    if (outputTokens === this.#request.maxOutputTokens) return {};
    return { maxOutputTokens: outputTokens, isAllThatIsLeft: outputTokens < wanted };
  }
}
