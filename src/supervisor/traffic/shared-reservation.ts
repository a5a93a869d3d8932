import type { AttemptReport, Permit, PermitRequest } from '../../protocol/attempt.js';
import { asRookeryError, type RookeryError } from '../../protocol/errors.js';
import type { Price } from '../../protocol/usage.js';
import { amountUsed, type Ledger } from './budget.js';
import type { Hold, SharedClaim, SharedLimits } from './shared-limits.js';

/** One request's claim on the budgets that other runtimes share. Their ledgers here keep a forecast, and no count. */
export class SharedReservation {
  readonly #limits: SharedLimits;
  readonly #ledgers: readonly Ledger[];
  readonly #price: Price | undefined;
  readonly #request: PermitRequest;
  readonly #size: number;
  #waiting: AbortController | undefined;
  #hold: Hold | undefined;

  constructor(
    limits: SharedLimits,
    ledgers: readonly Ledger[],
    price: Price | undefined,
    request: PermitRequest,
    size: number,
  ) {
    this.#limits = limits;
    this.#ledgers = ledgers;
    this.#price = price;
    this.#request = request;
    this.#size = size;
  }

  /** `wanted` is the output that the turn's own budgets allow. There is no decision for one that is settled first. */
  async reserve(wanted: number | undefined, onDecision: (decision: Permit | RookeryError) => void): Promise<void> {
    this.#waiting = new AbortController();
    const { signal } = this.#waiting;
    this.#countInLines(1);
    const answer = await this.#limits
      .reserve(() => this.#claim(wanted), signal)
      .catch((thrown) =>
        signal.aborted ? undefined : asRookeryError(thrown, 'MODULE_FAILED', 'A budget was not read'),
      );
    if (!answer || signal.aborted) {
      if (answer && 'settle' in answer) answer.settle(amountUsed(undefined));
      return;
    }
    this.#stopWaiting();
    if ('settle' in answer) {
      this.#hold = answer;
      onDecision({ outputTokens: answer.outputTokens });
    } else {
      onDecision('spent' in answer ? (this.#ledgers[answer.index] as Ledger).exceeded(answer.spent) : answer);
    }
  }

  /** As `Reservation.settle`. */
  settle(report: AttemptReport | undefined, wasLetGo: boolean): void {
    this.#waiting?.abort();
    this.#stopWaiting();
    if (!this.#hold) return;
    if (report) for (const { forecast } of this.#ledgers) forecast.learn(this.#request, report);
    this.#hold.settle(report || !wasLetGo ? amountUsed(report) : undefined);
    this.#hold = undefined;
  }

  #claim(wantedOutputTokens = this.#request.wantedOutputTokens): SharedClaim {
    const budgets = this.#ledgers.map(({ budget, agentId, forecast }) => ({
      ...budget,
      agentId,
      likelyInputTokens: forecast.inputTokens(this.#request),
      leastOutputTokens: Math.min(wantedOutputTokens, forecast.leastOutput),
    }));
    return { budgets, price: this.#price, mostInputTokens: this.#request.mostInputTokens, wantedOutputTokens };
  }

  #stopWaiting(): void {
    if (this.#waiting) this.#countInLines(-1);
    this.#waiting = undefined;
  }

  /** So that a backlog stays in the mailboxes. */
  #countInLines(change: 1 | -1): void {
    for (const { line } of this.#ledgers) line.count(this.#size, change);
  }
}
