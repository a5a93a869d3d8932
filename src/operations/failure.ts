import { type ErrorCode, RookeryError, type Usage } from '../index.js';
import { warn } from '../protocol/warn.js';

/** A failure as a caller is told of it. */
export interface Failure {
  code: ErrorCode;
  message: string;
  /** The provider's HTTP status. */
  status?: number | undefined;
  usage?: Usage | undefined;
  /** Set if a turn was accepted, and so may have done something. */
  sessionId?: string | undefined;
}

/** What Rookery did not word may hold anything, so it goes to the operator and not to the caller. */
export function failureOf(thrown: unknown): Failure {
  if (thrown instanceof RookeryError) {
    const { code, message, status, usage, sessionId } = thrown;
    return { code, message, status, usage, sessionId };
  }
  warn('A call failed', thrown);
  return { code: 'INTERNAL', message: `The call failed. The cause is in the operator's log.` };
}
