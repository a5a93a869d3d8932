import type { AttemptReport, Permit, PermitRequest } from '../../protocol/attempt.js';
import type { RookeryError } from '../../protocol/errors.js';
import type { Provider } from '../providers/provider.js';
import type { Ledger } from './budget.js';
import { Clearance } from './clearance.js';
import type { Lanes } from './lanes.js';

/** A turn's dealings with the fleet's limits and budgets. It makes one request at a time. */
export class TurnTraffic {
  readonly #lanes: Lanes;
  readonly #ledgers: readonly Ledger[];
  #clearance: Clearance | undefined;

  constructor(lanes: Lanes, ledgers: readonly Ledger[]) {
    this.#lanes = lanes;
    this.#ledgers = ledgers;
  }

  /** `whileWaiting` wraps the permit's promise, if it is not decided at once. */
  permit(
    request: PermitRequest,
    provider: Provider,
    whileWaiting: (permit: Promise<Permit>) => Promise<Permit>,
  ): Promise<Permit> {
    const lane = provider.rateLimit
      ? this.#lanes.open(provider, request.model)
      : this.#lanes.find(provider, request.model);
    const clearance = new Clearance(request, provider, lane, this.#ledgers);
    this.#clearance = clearance;
    return clearance.isDecided ? clearance.permit : whileWaiting(clearance.permit);
  }

  settle(report: AttemptReport, provider: Provider): void {
    const clearance = this.#clearance;
    this.#clearance = undefined;
    const isNews = report.failure?.kind === 'rate-limit' && !clearance?.isInLane;
    if (isNews && provider.rateLimit !== false) this.#lanes.open(provider, report.model).noteRefusal(report);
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
