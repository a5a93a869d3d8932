import type { RookeryError } from '../protocol/errors.js';
import type { EventStream } from './turn-events.js';
import type { Outcome } from './turn-options.js';

/** What a reader needs of a turn, whether that runs here or on another node. */
export interface TurnSource {
  readonly id: string;
  readonly sessionId: string;
  readonly outcome: { readonly promise: Promise<Outcome> };
  /** The turn has an `output` schema. */
  readonly hasOutput: boolean;
  /** The reader sets this, and the turn's events go to it. */
  stream?: EventStream | undefined;
  /** Called when the reader leaves before the end. */
  stop(reason: RookeryError): void;
}
