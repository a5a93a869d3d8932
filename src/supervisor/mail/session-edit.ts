import type { RookeryError } from '../../protocol/errors.js';
import type { AgentRecord } from '../registry.js';
import { Mail } from './mail.js';
import type { Scheduler } from './scheduler.js';

/** `signal` tells an edit that is waiting for another replica to give up. */
export type Edit<Result> = (signal: AbortSignal) => Promise<Result>;

/** A change that the host makes to a session. It takes its place among that session's turns. */
export class SessionEdit<Result> extends Mail {
  readonly needsSlot = false;
  readonly outcome = Promise.withResolvers<Result>();
  readonly #scheduler: Scheduler;
  readonly #edit: Edit<Result>;
  readonly #stop = new AbortController();

  constructor(scheduler: Scheduler, agent: AgentRecord, sessionId: string, size: number, edit: Edit<Result>) {
    super(agent, sessionId, size);
    this.#scheduler = scheduler;
    this.#edit = edit;
  }

  start(): void {
    this.#edit(this.#stop.signal)
      .finally(() => this.#leave())
      .then(this.outcome.resolve, this.outcome.reject);
  }

  stop(reason: RookeryError): void {
    this.#stop.abort(reason);
    if (this.isStarted) return;
    this.#leave();
    this.outcome.reject(reason);
  }

  #leave(): void {
    this.#scheduler.release(this);
    this.#scheduler.admit();
  }
}
