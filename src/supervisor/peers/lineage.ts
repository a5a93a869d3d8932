import type { Tier } from '../../access/access.js';
import type { TurnJob } from '../mail/turn-job.js';
import type { Ledger } from '../traffic/budget.js';

/** What a turn inherits from the turn that sent its message. */
export interface Lineage {
  /** The sending agent's id. */
  readonly sender: string;
  /** How many messages lie between the first turn and this one. */
  readonly hops: number;
  /** The budgets that it is charged to, besides its own agent's and the runtime's. */
  readonly ledgers: readonly Ledger[];
  /** Set where a turn's own access was narrowed, so that it cannot get round that through a peer. */
  readonly highestTier: Tier | undefined;
  /** The turn that waits for this one. Not set for a tell. */
  readonly waiter: TurnJob | undefined;
  /** Set for a delegate, which acts as part of `waiter`. */
  readonly subagent: string | undefined;
}
