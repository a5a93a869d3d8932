import type { AttemptReport } from '../../protocol/attempt.js';
import { type BudgetOwner, RookeryError } from '../../protocol/errors.js';
import { invalidOption, is, nested } from '../../protocol/options.js';
import { costOf, type Price } from '../../protocol/usage.js';
import { keyring } from '../providers/keyring.js';
import type { Provider } from '../providers/provider.js';
import { Forecast } from './forecast.js';
import { Line, type Waiter } from './line.js';

export interface Budget {
  /** Input and output together. */
  maxTokens?: number | undefined;
  /** It needs a `price` on every provider that it covers. */
  maxCostUsd?: number | undefined;
}

export const isBudget = nested<Budget>('budget', { maxTokens: is.integer(0), maxCostUsd: is.number(0) });

/** A copy, or undefined for a budget that limits nothing. */
export function copyBudget({ maxTokens, maxCostUsd }: Budget = {}): Budget | undefined {
  return maxTokens === undefined && maxCostUsd === undefined ? undefined : { maxTokens, maxCostUsd };
}

/** The fields that would let a reply be longer than what was reserved for it. */
const UNBOUNDING = ['max_tokens', 'max_completion_tokens', 'max_output_tokens', 'n', 'model'];

/** Throws unless `budget` can bound what requests to this provider cost. */
export function checkBudgetable(
  where: string,
  budget: Budget | undefined,
  provider: Provider,
  { model = provider.model, extraBody }: { model?: string | undefined; extraBody?: object | undefined } = {},
): void {
  if (!budget) return;
  const providers = [provider, ...provider.fallbacks];
  const bodies = [extraBody, ...providers.map((each) => keyring.credentials(each).endpoint?.extraBody)];
  const field = UNBOUNDING.find((name) => bodies.some((body) => body && name in body));
  if (field)
    throw invalidOption(where, `under a budget, 'extraBody' cannot set '${field}'. Use 'maxOutputTokens' or 'model'.`);

  if (budget.maxCostUsd === undefined) return;
  const unpriced = providers.find(({ price }) => !price);
  if (unpriced) throw invalidOption(where, `a budget in dollars needs a 'price' on provider '${unpriced.name}'.`);
  if (model !== provider.model) {
    throw invalidOption(
      where,
      `the provider's 'price' is for '${provider.model}'. A budget in dollars needs a provider with one for '${model}'.`,
    );
  }
}

export interface Amount {
  tokens: number;
  costUsd: number;
}

export function amountOf(inputTokens: number, outputTokens: number, price: Price | undefined): Amount {
  return { tokens: inputTokens + outputTokens, costUsd: price ? costOf({ inputTokens, outputTokens }, price) : 0 };
}

export function amountUsed(report: AttemptReport | undefined): Amount {
  const { inputTokens = 0, outputTokens = 0, costUsd = 0 } = report?.usage ?? {};
  return { tokens: inputTokens + outputTokens, costUsd };
}

export interface Claim extends Waiter<Claim> {
  /** Called when a reservation has been settled. Returns whether the claim has left the line. */
  tryAgain(): boolean;
}

/** What a runtime, an agent or a turn has spent of its budget, and what requests in flight have reserved. */
export class Ledger {
  readonly line = new Line<Claim>();
  readonly forecast = new Forecast();
  /** How many requests have gone ahead of the one that is first in line. */
  overtakes = 0;
  /** Requests in flight. */
  reservations = 0;
  readonly owner: BudgetOwner;
  readonly agentId: string | undefined;
  #budget: Budget;
  readonly #spent: Amount = { tokens: 0, costUsd: 0 };
  #reserved: Amount = { tokens: 0, costUsd: 0 };

  constructor(owner: BudgetOwner, budget: Budget, agentId?: string) {
    this.owner = owner;
    this.agentId = agentId;
    this.#budget = budget;
  }

  get budget(): Budget {
    return this.#budget;
  }

  /** What has been spent stays spent. */
  changeBudget(budget: Budget): void {
    this.#budget = budget;
    this.advance();
  }

  /** The most output that could be paid for after this input. With `isReservedFree`, as if nothing were in flight. */
  affordableOutput(inputTokens: number, price: Price | undefined, isReservedFree = false): number {
    const { maxTokens = Infinity, maxCostUsd = Infinity } = this.#budget;
    const input = amountOf(inputTokens, 0, price);
    const tokens = maxTokens - this.#spent.tokens - (isReservedFree ? 0 : this.#reserved.tokens) - input.tokens;
    const dollars = maxCostUsd - this.#spent.costUsd - (isReservedFree ? 0 : this.#reserved.costUsd) - input.costUsd;
    if (dollars < 0) return 0;
    return Math.floor(Math.min(tokens, price?.outputPerMTok ? (dollars * 1e6) / price.outputPerMTok : Infinity));
  }

  reserve({ tokens, costUsd }: Amount): void {
    this.reservations++;
    this.#reserved.tokens += tokens;
    this.#reserved.costUsd += costUsd;
  }

  /** Call `advance` once every ledger of the request has been settled. */
  settle(reserved: Amount, spent: Amount): void {
    this.#spent.tokens += spent.tokens;
    this.#spent.costUsd += spent.costUsd;
    this.#reserved.tokens -= reserved.tokens;
    this.#reserved.costUsd -= reserved.costUsd;
    // Sums of dollars leave dust.
    if (--this.reservations === 0) this.#reserved = { tokens: 0, costUsd: 0 };
  }

  advance(): void {
    while (this.line.first?.tryAgain()) this.overtakes = 0;
  }

  exceeded(spent = this.#spent): RookeryError {
    const owner = this.owner === 'agent' ? `Agent '${this.agentId}'` : `The ${this.owner}`;
    const { maxTokens, maxCostUsd } = this.#budget;
    const parts = [
      maxTokens !== undefined && `${spent.tokens} of ${maxTokens} tokens`,
      maxCostUsd !== undefined && `$${Number(spent.costUsd.toPrecision(4))} of $${maxCostUsd}`,
    ];
    return new RookeryError(
      'BUDGET_EXCEEDED',
      `${owner} has spent ${parts.filter(Boolean).join(' and ')}, and the rest cannot pay for the next request. Raise its 'budget'.`,
      { budget: this.owner },
    );
  }
}
