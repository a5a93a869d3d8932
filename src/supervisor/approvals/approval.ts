import { toolError } from '../../protocol/tool.js';

export const DECISIONS = ['approve', 'always', 'deny'] as const;

/** `always` covers this agent's later calls of the tool, and for `shell` only that exact command. */
export type Decision = (typeof DECISIONS)[number];

/** One call that waits for a decision. */
export interface Approval {
  id: string;
  agentId: string;
  tool: string;
  /** A copy: changing it does not change the call. */
  input: unknown;
  sessionId: string;
  turnId: string;
  toolCallId: string;
  /** Milliseconds since the epoch. */
  expiresAt: number;
}

/** Giving nothing leaves the call for `approvals.decide`. A throw, or anything else but a decision, denies it. */
export type OnApproval = (approval: Approval) => Decision | undefined | Promise<Decision | undefined>;

/** What settled an approval. */
export type Decider = 'host' | 'timeout' | 'turn-ended' | 'close';

/** What the model is told of a call that was not approved. */
export const DENIALS: Record<Decider, string> = {
  host: 'approval was denied, so the call was not run. Do not try it again unless you are asked to.',
  timeout: 'nobody gave approval in time, which counts as denied, so the call was not run.',
  'turn-ended': 'the turn ended while the call waited for approval, so it was not run.',
  close: 'approval was denied because the runtime is closing, so the call was not run.',
};

export function isDenial(toolOutput: string): boolean {
  return Object.values(DENIALS).some((denial) => toolError(denial).content === toolOutput);
}
