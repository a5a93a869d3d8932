import type { ErrorCode } from '../protocol/errors.js';
import type { Usage } from '../protocol/usage.js';

/** `run` makes up for all the times that a job missed with one run. `skip` waits for its next time. */
export type MissedRule = 'run' | 'skip';

/** When a job runs. It is all that is kept in memory. */
export interface Timing {
  readonly name: string;
  readonly agent: string;
  readonly schedule: string;
  readonly timezone: string;
  /** When this schedule was set. Intervals are counted from it. */
  readonly since: number;
  /** It came from the `jobs` option, and goes when it is no longer there. */
  readonly isDeclared: boolean;
}

export interface Job extends Timing {
  /** Every due time up to this one has been dealt with. */
  readonly doneThrough: number;
}

/** What a job does. It is stored as the agent's own, and read for each run. */
export interface Task {
  message: string;
  missed: MissedRule;
  session?: string | undefined;
  timeoutMs?: number | undefined;
}

export interface JobInfo extends Task {
  name: string;
  agent: string;
  schedule: string;
  timezone: string;
  isDeclared: boolean;
  /** Milliseconds since the epoch. It is in the past while that run is owed or under way, and `null` if none is left. */
  nextRunAt: number | null;
}

export interface Run {
  trigger: 'schedule' | 'manual';
  status: 'ok' | 'failed' | 'missed';
  /** Milliseconds since the epoch. */
  dueAt: number;
  startedAt: number;
  endedAt: number;
  /** A missed run has no turn. */
  turnId?: string | undefined;
  sessionId?: string | undefined;
  /** The history keeps only its start. */
  reply?: string | undefined;
  usage?: Usage | undefined;
  error?: { code: ErrorCode; message: string } | undefined;
}

/** Jobs with one plan have the same due times for the same agent, so what is done of one is done of the other. */
export function planOf({ agent, timezone, schedule }: Pick<Timing, 'agent' | 'timezone' | 'schedule'>): string {
  return `${agent} ${timezone} ${schedule}`;
}
