import { randomBytes } from 'node:crypto';
import { clip } from '../../protocol/text.js';
import type { TurnJob } from '../mail/turn-job.js';
import type { Call } from '../tools/tool-run.js';
import type { Decider, Decision } from './approval.js';

export const AUDIT_COLLECTION = 'audit';
const LONGEST_ARGUMENTS = 4096;

/** A `write` entry is stored before its call runs. */
type Happening = { type: 'write' } | { type: 'decision'; approvalId: string; decision: Decision; by: Decider };

export type AuditEntry = Happening & {
  /** Entries sort by it, oldest first. */
  id: string;
  /** Milliseconds since the epoch. */
  at: number;
  tool: string;
  /** As the model wrote them, clipped. Left out for a turn with `session: false`. */
  arguments?: string | undefined;
  sessionId: string;
  turnId: string;
  toolCallId: string;
};

/** Keeps apart the ids of replicas that share a store. */
const PROCESS_MARK = randomBytes(4).toString('hex');
let entriesMade = 0;

export function audit(job: TurnJob, call: Call, happening: Happening): Promise<void> {
  const at = Date.now();
  const id = `${at.toString(36).padStart(9, '0')}-${(entriesMade++).toString(36).padStart(7, '0')}-${PROCESS_MARK}`;
  const { sessionId, id: turnId, request } = job.principal;
  const entry: AuditEntry = {
    id,
    at,
    ...happening,
    tool: call.name,
    arguments: request.options.session === false ? undefined : clip(call.arguments, LONGEST_ARGUMENTS),
    sessionId,
    turnId,
    toolCallId: call.id,
  };
  return job.fleet.workspace.store.putRecord(job.agent.id, AUDIT_COLLECTION, id, JSON.stringify(entry));
}
