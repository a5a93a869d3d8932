import type { Context } from 'hono';
import type { ErrorCode, Runtime } from '../index.js';
import type { Reply } from './reply.js';

/** A request that has passed the guard. */
export interface Exchange {
  readonly runtime: Runtime;
  readonly request: Context['req'];
  readonly reply: Reply;
  readBody(): Promise<string>;
}

export const RETRY_SOON = { 'retry-after': '1' };

/** Whether the fleet took nothing of the request, for want of room. */
export function isFull(code: ErrorCode | undefined): boolean {
  return code === 'MAILBOX_FULL' || code === 'AGENT_LIMIT';
}
