import type { ErrorData } from '../../protocol/errors.js';
import { pause } from '../../protocol/pause.js';
import { ignore } from '../../protocol/rejections.js';
import { warn } from '../../protocol/warn.js';
import type { Result } from '../queue/messages.js';
import { type Claim, Delivery, type Site } from './delivery.js';
import type { LineLease } from './lease.js';
import { clearLitter } from './sweep.js';

/** With the waits between them, these attempts outlast a store that is down for a quarter of an hour. */
const MAX_STORE_ATTEMPTS = 200;
const LONGEST_WAIT_MS = 5000;

type ClaimReply =
  | [status: 'lapsed' | 'empty' | 'again']
  | [
      status: 'claimed',
      ref: string,
      job: string,
      attempt: number,
      leaseMs: number,
      leftMs: number | null,
      orders: string[],
    ];

/** Runs the first turn of each line that BullMQ hands to this node. */
export class LineServer {
  readonly #site: Site;
  /** By line. */
  readonly #serving = new Map<string, Promise<void>>();
  /** By ref. */
  readonly #deliveries = new Map<string, Delivery>();
  readonly #codesWarnedOf = new Set<string>();
  /** Counts word of orders for turns that were not known here: it can overtake the reply to a claim. */
  #strayOrders = 0;

  constructor(site: Site) {
    this.#site = site;
  }

  /** Resolves when the line's job is over. If there is more to do in the line, it has been rung again. */
  async serve(line: string, lease: LineLease): Promise<void> {
    // A line can come back to the node that lost it. What is left of that attempt must not write under the new lease.
    while (this.#serving.has(line)) {
      for (const delivery of this.deliveries()) if (delivery.claim.line === line) delivery.abandon();
      await this.#serving.get(line);
    }
    const served = this.#serveFirst(line, lease).finally(() => this.#serving.delete(line));
    this.#serving.set(line, served.catch(ignore));
    await served;
  }

  /** For one turn, or for all. */
  takeOrders(ref?: string): void {
    if (ref === undefined) for (const delivery of this.#deliveries.values()) delivery.takeOrders();
    else if (this.#deliveries.has(ref)) this.#deliveries.get(ref)?.takeOrders();
    else this.#strayOrders++;
  }

  deliveries(): Iterable<Delivery> {
    return this.#deliveries.values();
  }

  async #serveFirst(line: string, lease: LineLease): Promise<void> {
    const { connection } = this.#site;
    const [askedAt, strayOrders] = [performance.now(), this.#strayOrders];
    const reply = await connection.run<ClaimReply>('claim', line, lease.lockKey, lease.token, connection.id);
    if (reply[0] !== 'claimed') {
      if (reply[0] === 'again') await connection.ring([line]);
      return;
    }
    const [, ref, job, attempt, leaseMs, leftMs, orders] = reply;
    lease.note(askedAt, leaseMs);
    const delivery = new Delivery(this.#site, lease, { line, ref, job, attempt, leftMs, orders });
    this.#deliveries.set(ref, delivery);
    if (this.#strayOrders !== strayOrders) delivery.takeOrders();
    const result = await delivery.run();
    this.#deliveries.delete(ref);

    if (lease.isLost) await this.#tidyAfterLoss(delivery);
    else if (this.#isFinal(result, delivery.claim)) await this.#finish(delivery, result);
    else await this.#handBack(delivery.claim);
  }

  /** A failure of this node, or of the store, is not the turn's. */
  #isFinal(result: Result, { attempt, leftMs }: Claim): boolean {
    if (!('error' in result)) return true;
    if (result.error.code === 'RUNTIME_CLOSED') return !this.#site.host.closing.aborted;
    if (result.error.code !== 'STORE_FAILED') return true;
    return !this.#site.host.closing.aborted && (attempt >= MAX_STORE_ATTEMPTS || (leftMs ?? 1) <= 0);
  }

  async #finish({ claim: { ref, line }, lease, scratch }: Delivery, result: Result): Promise<void> {
    const { connection } = this.#site;
    const litter = scratch ? JSON.stringify(scratch) : '';
    const args = [ref, line, lease.token, JSON.stringify(result), litter];
    const [waiting, isUnheard] = await connection.run<[number, number]>('finish', ...args);
    if (isUnheard && 'error' in result) this.#warnOnce(result.error);
    // The line goes to the back of the queue, so a busy session starves no other.
    if (waiting > 0) await connection.ring([line]);
    if (scratch) await this.#clearIfEnded(ref, litter);
  }

  #warnOnce({ code, message }: ErrorData): void {
    if (this.#codesWarnedOf.has(code)) return;
    this.#codesWarnedOf.add(code);
    warn(`A message sent with tell() failed with ${code}, and no client waits for it`, message);
  }

  async #handBack({ line, attempt }: Claim): Promise<void> {
    const { connection, host } = this.#site;
    await pause(Math.min(attempt * 250, LONGEST_WAIT_MS), host.closing);
    await connection.ring([line]);
  }

  async #tidyAfterLoss({ claim, scratch }: Delivery): Promise<void> {
    // If the lock stands after all, this job is about to be completed.
    await this.#site.connection.ring([claim.line]);
    // A late commit may have made a session again that the turn's new node had deleted.
    if (scratch) await this.#clearIfEnded(claim.ref, JSON.stringify(scratch));
  }

  /** While another node has the turn, its session is all that stops a `write` from running twice. */
  async #clearIfEnded(ref: string, litter: string): Promise<void> {
    const { connection } = this.#site;
    const hasEnded = await connection.redis.hexists(connection.key(`turn:${ref}`), 'result');
    if (hasEnded) await clearLitter(this.#site, litter).catch(ignore);
  }
}
