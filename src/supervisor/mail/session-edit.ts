import type { RookeryError } from '../../protocol/errors.js';
import { deferred } from '../deferred.js';
import type { AgentRecord } from '../registry.js';
import { Mail } from './mail.js';
import type { Scheduler } from './scheduler.js';

/** A change that the host makes to a session. It takes its place among that session's turns. */
export class SessionEdit<Result> extends Mail {
  readonly needsSlot = false;
  readonly outcome = deferred<Result>();
  readonly #scheduler: Scheduler;
  readonly #edit: () => Promise<Result>;

  constructor(scheduler: Scheduler, agent: AgentRecord, sessionId: string, size: number, edit: () => Promise<Result>) {
    super(agent, sessionId, size);
    this.#scheduler = scheduler;
    this.#edit = edit;
  }

  start(): void {
    this.#edit()
      .finally(() => this.#leave())
      .then(this.outcome.resolve, this.outcome.reject);
  }

  stop(reason: RookeryError): void {
    if (this.isStarted) return;
    this.#leave();
    this.outcome.reject(reason);
  }

  #leave(): void {
    this.#scheduler.release(this);
    this.#scheduler.admit();
  }
}
