import type { ErrorCode } from '../../index.js';
import type { Failure } from '../../operations/failure.js';
import { isFull, RETRY_SOON } from '../exchange.js';
import type { Reply } from '../reply.js';

const STATUSES: Partial<Record<ErrorCode, number>> = {
  INVALID_OPTION: 400,
  INVALID_ID: 400,
  CONTEXT_OVERFLOW: 400,
  BUDGET_EXCEEDED: 402,
  AGENT_NOT_FOUND: 404,
  AGENT_REMOVED: 404,
  DUPLICATE_ID: 409,
  CANCELLED: 409,
  TOO_LARGE: 413,
  MAILBOX_FULL: 429,
  AGENT_LIMIT: 429,
  PROVIDER_ERROR: 502,
  QUOTA_EXHAUSTED: 502,
  INVALID_OUTPUT: 502,
  RUNTIME_CLOSED: 503,
  TIMEOUT: 504,
};

/** OpenAI's shape of an error, which every route but `/rpc` uses. */
export function errorBody(status: number, code: string, message: string): object {
  return { error: { message, type: status < 500 ? 'invalid_request_error' : 'server_error', param: null, code } };
}

export function failureBody({ code, message }: Failure): object {
  return errorBody(STATUSES[code] ?? 500, code, message);
}

export function sendFailure(reply: Reply, failure: Failure): Response {
  const { code, sessionId } = failure;
  // OpenAI's clients send a failed request again by themselves, and a turn that began may have run a `write` tool.
  const headers = sessionId !== undefined ? { 'x-should-retry': 'false' } : isFull(code) ? RETRY_SOON : undefined;
  return reply.json(STATUSES[code] ?? 500, failureBody(failure), headers);
}
