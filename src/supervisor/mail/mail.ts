import type { RookeryError } from '../../protocol/errors.js';
import type { Queued } from '../../protocol/linked-queue.js';
import type { AgentRecord } from '../registry.js';
import type { Obstacle } from '../traffic/line.js';

/** Work on one session of one agent. Once accepted it gets exactly one outcome, and then leaves the scheduler. */
export abstract class Mail implements Queued<Mail> {
  readonly agent: AgentRecord;
  readonly sessionId: string;
  /** In bytes. */
  readonly size: number;
  /** A turn needs one of the fleet's slots. An edit of a session only waits for that session. */
  abstract readonly needsSlot: boolean;
  isStarted = false;
  /** It has started, and has given up its slot while it waits. */
  isParked = false;
  /** Its neighbours in the mailbox's queue. */
  previous: Mail | undefined;
  next: Mail | undefined;
  /** Its neighbours in its session. */
  ahead: Mail | undefined;
  behind: Mail | undefined;

  constructor(agent: AgentRecord, sessionId: string, size: number) {
    this.agent = agent;
    this.sessionId = sessionId;
    this.size = size;
  }

  /** What it would have to wait for, if it started now. */
  obstacle(): Obstacle | undefined {
    return undefined;
  }

  abstract start(): void;

  /** Fails waiting mail at once. Mail that has started ends as soon as it safely can. */
  abstract stop(reason: RookeryError): void;
}
