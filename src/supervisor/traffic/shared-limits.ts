import type { Price } from '../../protocol/usage.js';
import type { Amount, Budget } from './budget.js';
import type { RateLimit } from './lane.js';

/**
 * Keeps rate limits and budgets for several runtimes together. Each runtime still queues its own requests, and asks
 * here before one goes. While the count is out of reach, a call waits. If it rejects, the request's turn fails.
 */
export interface SharedLimits {
  /**
   * Resolves once there is room under the limit, with passes for the first few requests that wait. `waiting` gives the
   * tokens of each, and is asked again before every try. Once it gives none, so does this.
   */
  pass(lane: string, limit: RateLimit, waiting: () => readonly number[]): Promise<readonly Pass[]>;
  /** Tells the other runtimes that an endpoint has asked to be left alone. */
  coolDown(lane: string, ms: number): void;
  /**
   * Reserves on all of the budgets or on none, by the rules of one runtime. It waits for room until `signal` aborts.
   * `claim` is asked before every try, since budgets and forecasts change. It always names the same budgets.
   */
  reserve(claim: () => SharedClaim, signal: AbortSignal): Promise<Hold | Shortfall>;
}

/** A runtime's side of sharing. Disposing of it ends the sharing. */
export interface Sharing extends Disposable {
  /** Another runtime has called `coolDown`. */
  coolDown(lane: string, ms: number): void;
}

/** Leave for one request to go. It counts as in flight until it is returned. */
export interface Pass {
  /** With the tokens that the request really took. */
  return(tokens: number): void;
}

export interface SharedClaim {
  budgets: readonly ClaimedBudget[];
  price: Price | undefined;
  mostInputTokens: number;
  wantedOutputTokens: number;
}

export interface ClaimedBudget extends Budget {
  /** Whose it is: with none, the runtime's. */
  agentId: string | undefined;
  likelyInputTokens: number;
  /** A budget that could not pay for this much, with nothing in flight, is spent. */
  leastOutputTokens: number;
}

export interface Hold {
  outputTokens: number;
  /** With nothing, the request is charged all that it reserved. */
  settle(spent?: Amount): void;
}

export interface Shortfall {
  /** The place in the claim of the budget that cannot pay. */
  index: number;
  spent: Amount;
}
