import type { AttemptReport, Permit, PermitRequest } from '../../protocol/attempt.js';
import type { RookeryError } from '../../protocol/errors.js';
import type { Questions } from '../../protocol/link.js';
import type { TurnJob } from '../mail/turn-job.js';
import { Clearance } from './clearance.js';

/** A turn's dealings with the fleet's limits and budgets. It makes one request at a time, and parks for every wait. */
export class TurnTraffic {
  readonly #job: TurnJob;
  #clearance: Clearance | undefined;

  constructor(job: TurnJob) {
    this.#job = job;
  }

  permit(request: PermitRequest): Promise<Permit> {
    const job = this.#job;
    const { lanes } = job.fleet;
    const provider = job.providerAt(request.provider);
    const lane = provider.rateLimit ? lanes.open(provider, request.model) : lanes.find(provider, request.model);
    const clearance = new Clearance(request, job.size, provider, lane, job.ledgers, lanes.shared);
    this.#clearance = clearance;
    return clearance.isDecided
      ? clearance.permit
      : job.parkedFor(clearance.permit).finally(() => clearance.noteSeated());
  }

  /** Turns that back off count in their lane's line, so that an outage leaves its backlog in the mailboxes. */
  async pause({ provider: index, model, ms }: Questions['pause']['ask']): Promise<undefined> {
    const job = this.#job;
    const provider = job.providerAt(index);
    const line = provider.rateLimit === false ? undefined : job.fleet.lanes.open(provider, model).line;
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const timer = setTimeout(resolve, ms);
    line?.count(job.size, 1);
    const over = promise.finally(() => {
      clearTimeout(timer);
      line?.count(job.size, -1);
    });
    await job.parkedFor(job.run({ result: over, abort: reject }));
  }

  settle(report: AttemptReport): void {
    const provider = this.#job.providerAt(report.provider);
    const clearance = this.#clearance;
    this.#clearance = undefined;
    const isNews = report.failure?.kind === 'rate-limit' && !clearance?.isInLane;
    if (isNews && provider.rateLimit !== false) this.#job.fleet.lanes.open(provider, report.model).noteRefusal(report);
    clearance?.close(report);
  }

  stopWaiting(reason: RookeryError): void {
    this.#clearance?.withdraw(reason);
  }

  /** The turn has left its shard, with or without a crash, and will send no report. */
  release(hasShardDied: boolean): void {
    this.#clearance?.close(undefined, hasShardDied);
    this.#clearance = undefined;
  }
}
