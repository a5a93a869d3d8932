import type { ErrorData } from '../../protocol/errors.js';
import type { Usage } from '../../protocol/usage.js';
import type { Approval, Decision } from '../../supervisor/approvals/approval.js';
import type { Outcome, TurnEvent } from '../../supervisor/turn-options.js';

/** A place in a turn's events. Each time that a node takes the turn is an attempt, and numbers its events from 0. */
export interface Position {
  attempt: number;
  index: number;
}

/** How a turn ended. `end` is the place after its last event, if anyone was reading. */
export type Result = ({ outcome: Outcome } | { error: ErrorData; usage?: Usage | undefined }) & {
  end?: Position | undefined;
};

export interface EventBatch extends Position {
  events: TurnEvent[];
}

/** What a client's channel carries. */
export type Notice = { ref: string } & ({ result: Result } | { batch: EventBatch });

/** What a client asks of the node that has a turn. Orders stay with the turn, so a node that takes over gets them all. */
export type Order =
  | { type: 'read'; client: string }
  | { type: 'cancel' }
  /** The turn's deadline has passed. */
  | { type: 'expire' }
  | { type: 'steer'; text: string }
  | { type: 'decide'; approvalId: string; decision: Decision };

/** Whether an order was carried out, or why it failed. */
export type Answer = boolean | ErrorData;

export interface PostedApproval {
  ref: string;
  /** Milliseconds since the epoch, with a fraction. */
  postedAt: number;
  approval: Approval;
}
