import { inspect } from 'node:util';
import type { Usage } from './usage.js';

export type ErrorCode =
  | 'INVALID_OPTION'
  | 'INVALID_ID'
  | 'DUPLICATE_ID'
  | 'AGENT_LIMIT'
  | 'AGENT_NOT_FOUND'
  | 'RESOLVE_FAILED'
  | 'AGENT_REMOVED'
  | 'JOB_NOT_FOUND'
  | 'ALREADY_RUNNING'
  | 'RUNTIME_CLOSED'
  | 'WORKSPACE_LOCKED'
  | 'MAILBOX_FULL'
  | 'TOO_LARGE'
  | 'CANCELLED'
  | 'TIMEOUT'
  | 'STEP_LIMIT'
  | 'JAIL_UNAVAILABLE'
  | 'HOP_LIMIT'
  | 'ASK_CYCLE'
  | 'APPROVAL_NOT_FOUND'
  | 'TURN_NOT_FOUND'
  | 'WORKER_CRASHED'
  | 'STORE_FAILED'
  | 'PROVIDER_ERROR'
  | 'QUOTA_EXHAUSTED'
  | 'CONTEXT_OVERFLOW'
  | 'BUDGET_EXCEEDED'
  | 'INVALID_OUTPUT'
  | 'INVALID_SKILL'
  | 'INVALID_INPUT'
  | 'OUTPUT_CONFLICT'
  | 'MCP_FAILED'
  | 'CHANNEL_FAILED'
  | 'NO_TERMINAL'
  | 'MISSING_PACKAGE'
  | 'BACKEND_UNAVAILABLE'
  | 'BACKEND_FAILED'
  | 'MODULE_FAILED'
  | 'SERVER_UNREACHABLE'
  | 'INTERNAL';

export type BudgetOwner = 'runtime' | 'agent' | 'turn';

export interface ErrorDetails {
  /** The HTTP status, where a server gave one. */
  status?: number | undefined;
  cause?: unknown;
  /** Whose budget could not pay for a request. */
  budget?: BudgetOwner | undefined;
  /** What a turn had used when it failed. */
  usage?: Usage | undefined;
  /** The session of a turn that failed. */
  sessionId?: string | undefined;
}

/** Every failure that Rookery reports. `code` is stable; the message names the cause and the way out. */
export class RookeryError extends Error {
  override readonly name = 'RookeryError';
  readonly code: ErrorCode;
  declare readonly status?: number;
  declare readonly budget?: BudgetOwner;
  declare readonly usage?: Usage;
  declare readonly sessionId?: string;

  constructor(code: ErrorCode, message: string, { cause, status, budget, usage, sessionId }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    if (status !== undefined) this.status = status;
    if (budget !== undefined) this.budget = budget;
    if (usage !== undefined) this.usage = usage;
    if (sessionId !== undefined) this.sessionId = sessionId;
  }
}

/** An error as it crosses threads, where a real one would lose its class, code and cause. */
export interface ErrorData {
  code: ErrorCode;
  message: string;
  status?: number | undefined;
  budget?: BudgetOwner | undefined;
  cause?: { message: string; code?: string | number | undefined } | undefined;
}

/** Never throws, whatever was thrown. */
export function messageOf(thrown: unknown): string {
  const { message } = Object(thrown) as { message?: unknown };
  if (typeof message === 'string') return message;
  return typeof thrown === 'string' ? thrown : inspect(thrown);
}

/** Keeps a `RookeryError` as it is, and gives anything else a code and some context. */
export function asRookeryError(thrown: unknown, code: ErrorCode, context: string): RookeryError {
  if (thrown instanceof RookeryError) return thrown;
  return new RookeryError(code, `${context}: ${messageOf(thrown)}`, { cause: thrown });
}

/** A copy with more details. The original may be the reason of other turns too. */
export function withDetails(
  { code, message, status, budget, cause }: RookeryError,
  details: ErrorDetails,
): RookeryError {
  return new RookeryError(code, message, { status, budget, cause, ...details });
}

export function toErrorData({ code, message, status, budget, cause }: RookeryError): ErrorData {
  const data: ErrorData = budget ? { code, message, status, budget } : { code, message, status };
  if (!(cause instanceof Error)) return data;
  const causeCode: unknown = (cause as NodeJS.ErrnoException).code;
  const isPlain = typeof causeCode === 'string' || typeof causeCode === 'number';
  return { ...data, cause: { message: messageOf(cause), code: isPlain ? causeCode : undefined } };
}

export function fromErrorData(
  { code, message, status, budget, cause }: ErrorData,
  details?: ErrorDetails,
): RookeryError {
  return new RookeryError(code, message, {
    status,
    budget,
    cause: cause && Object.assign(new Error(cause.message), { code: cause.code }),
    ...details,
  });
}
