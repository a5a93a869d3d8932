import type { ErrorCode } from './errors.js';
import type { AssistantMessage } from './message.js';
import type { FailureKind, FinishReason, ModelRequest } from './model.js';
import type { Usage } from './usage.js';

/** Names the traffic that shares a server's limits: one endpoint, key and model. */
export function laneOf(account: string, model: string): string {
  return `${account} ${model}`;
}

/** Asks leave to send one request, where a limit or a budget is in play. */
export interface PermitRequest {
  /** Its place among the turn's providers. */
  provider: number;
  model: string;
  /** A guess at the input, and a count that no tokenizer should exceed. */
  likelyInputTokens: number;
  mostInputTokens: number;
  hasImages: boolean;
  /** The request's own limit, if it has one, and how much a budget should reserve. */
  maxOutputTokens: number | undefined;
  wantedOutputTokens: number;
  /** A request that was refused goes ahead of new ones. */
  wasRefused: boolean;
  hasFallback: boolean;
}

export interface Permit {
  /** What the budgets have reserved, which may be less than was wanted. */
  outputTokens?: number;
  /** The fleet is feeling for the endpoint's limit, so a 429 says nothing against this request. */
  isProbing?: true;
  /** There is no leave after all: the endpoint is refusing everything, and this request should not wait for it. */
  isShut?: true;
}

/** How one request ended. It is sent for a request that had a permit, was pushed back, or is traced. */
export interface AttemptReport {
  provider: number;
  model: string;
  /** Milliseconds since the epoch. */
  startedAt: number;
  durationMs: number;
  /** Absent if the request cost nothing. */
  usage: Usage | undefined;
  /** The whole turn's, so far. */
  turnUsage: Usage;
  finishReason: FinishReason | 'tool-calls' | undefined;
  failure?: { code: ErrorCode; kind: FailureKind | undefined; retryAfterMs: number | undefined };
  /** Only for a trace that was asked to hold content. */
  content?: Pick<ModelRequest, 'systemPrompt' | 'messages'> & { reply: AssistantMessage | undefined };
}

/** A server that asks to be left alone for longer than this is treated as down, not as busy. */
export const LONGEST_COOL_DOWN_MS = 300_000;
