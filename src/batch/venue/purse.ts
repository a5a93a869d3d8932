import { type Budget, type Outcome, RookeryError } from '../../index.js';
import { withDetails } from '../../protocol/errors.js';
import { addUsage, noUsage } from '../../protocol/usage.js';

/** A turn is lent at least this many times what the dearest so far has cost, so that few run out half way. */
const HEADROOM = 4;

/**
 * As against a budget that the node or its agent has. A reply that was cut off names no budget: it is taken for the
 * turn's, and if it was not, the next try is refused in the name of the one that ran out.
 */
export function isTurnsOwnBudget({ code, budget = 'turn' }: RookeryError): boolean {
  return code === 'BUDGET_EXCEEDED' && budget === 'turn';
}

/**
 * Holds turns on many nodes to one cap. Only the nodes know the price, so each turn is lent a share as its own budget,
 * which its node enforces. The shares that are out never add up to more than is left.
 */
export class Purse {
  readonly #concurrency: number;
  readonly #mayWrite: boolean;
  readonly #waiting = new Set<(shareUsd: number) => void>();
  #leftUsd: number;
  #lentUsd = 0;
  #loans = 0;
  /** Until a row has shown what one costs, a turn goes alone, with all that is left. */
  #leastUsd: number | undefined;

  /** Rows that may have run a `write` tool are never sent again for a larger share. */
  constructor(allowanceUsd: number, concurrency: number, mayWrite: boolean) {
    this.#mayWrite = mayWrite;
    this.#leftUsd = allowanceUsd;
    this.#concurrency = concurrency;
  }

  /** Runs a turn, and again with a larger share for as long as it needs one and there is one to give. */
  async spend(run: (budget: Budget) => Promise<Outcome>, isRow: boolean): Promise<Outcome> {
    const usage = noUsage();
    for (;;) {
      const shareUsd = await this.#borrow();
      const hasAll = shareUsd >= this.#leftUsd;
      const result = await run({ maxCostUsd: shareUsd }).catch((error: RookeryError) => error);
      const costUsd = result.usage?.costUsd ?? 0;
      const isShort = result instanceof RookeryError && isTurnsOwnBudget(result) && !hasAll;
      const isAnswer = isRow && !(result instanceof RookeryError);
      if (isShort || isAnswer) {
        this.#leastUsd = Math.max(this.#leastUsd ?? 0, costUsd * HEADROOM, isShort ? shareUsd * 2 : 0);
      }
      this.#repay(shareUsd, costUsd);
      addUsage(usage, result.usage ?? noUsage());
      if (!(result instanceof RookeryError)) return { ...result, usage };
      if (!isShort || (isRow && this.#mayWrite)) throw withDetails(result, { usage });
    }
  }

  #borrow(): Promise<number> {
    return new Promise((resolve) => {
      this.#waiting.add(resolve);
      this.#lend();
    });
  }

  #repay(shareUsd: number, costUsd: number): void {
    this.#leftUsd = Math.max(0, this.#leftUsd - costUsd);
    // Sums of dollars leave dust.
    this.#lentUsd = --this.#loans === 0 ? 0 : this.#lentUsd - shareUsd;
    this.#lend();
  }

  #lend(): void {
    // Half is kept back, so that what is spent meanwhile does not stop a row from starting.
    const evenUsd = this.#leftUsd / this.#concurrency / 2;
    const shareUsd = Math.min(Math.max(evenUsd, this.#leastUsd ?? Infinity), this.#leftUsd);
    for (const grant of this.#waiting) {
      if (this.#lentUsd + shareUsd > this.#leftUsd) return;
      this.#waiting.delete(grant);
      this.#lentUsd += shareUsd;
      this.#loans++;
      grant(shareUsd);
    }
  }
}
