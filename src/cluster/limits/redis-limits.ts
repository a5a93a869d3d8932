import { RookeryError } from '../../protocol/errors.js';
import { ignore } from '../../protocol/rejections.js';
import { endsWithin } from '../../protocol/waits.js';
import type { Amount } from '../../supervisor/traffic/budget.js';
import { HEADROOM, type RateLimit } from '../../supervisor/traffic/lane.js';
import { MINUTE_MS } from '../../supervisor/traffic/pacer.js';
import type { Hold, Pass, SharedClaim, SharedLimits, Shortfall } from '../../supervisor/traffic/shared-limits.js';
import type { Link } from './link.js';
import { BEATS_A_LEASE, type ScriptName, type Verdict } from './scripts.js';
import { type Blocked, type Waiter, WaitingRoom } from './waiting-room.js';

const BALANCE_DEADLINE_MS = 10_000;

export interface Balance extends Amount {
  reservedTokens: number;
  reservedCostUsd: number;
}

const budgetOf = (agentId: string | undefined): string =>
  agentId === undefined ? 'budget:runtime' : `budget:agent:${agentId}`;

/** JSON has no infinity, and leaves out what is undefined. */
const finite = (limit: number | undefined): number | undefined => (limit === Infinity ? undefined : limit);
const rateOf = (perMinute = Infinity): number | undefined => finite((perMinute * HEADROOM) / MINUTE_MS);

function termsOf({ budgets, price, ...request }: SharedClaim): object {
  return {
    ...request,
    inputPerMTok: price?.inputPerMTok ?? 0,
    outputPerMTok: price?.outputPerMTok ?? 0,
    budgets: budgets.map(({ agentId, maxTokens, maxCostUsd, ...forecast }) => ({
      ...forecast,
      name: budgetOf(agentId),
      maxTokens: finite(maxTokens),
      maxCostUsd: finite(maxCostUsd),
    })),
  };
}

/** Rate limits and budgets, counted in Redis. It beats even while idle, so what a dead node held is free before it is needed. */
export class RedisLimits implements SharedLimits {
  readonly room = new WaitingRoom((limit) => this.#send('leave', { limit }));
  readonly #link: Link;
  readonly #heart: NodeJS.Timeout;
  #lastId = 0;
  #isBeating = false;

  constructor(link: Link, leaseMs: number) {
    this.#link = link;
    this.#heart = setInterval(() => void this.#beat(), leaseMs / BEATS_A_LEASE).unref();
  }

  pass(name: string, limit: RateLimit, waiting: () => readonly number[]): Promise<readonly Pass[]> {
    const lane = `lane:${name}`;
    const { promise, resolve, reject } = Promise.withResolvers<readonly Pass[]>();
    const terms = {
      lane,
      requestRate: rateOf(limit.requestsPerMinute),
      tokenRate: rateOf(limit.tokensPerMinute),
      maxConcurrent: finite(limit.maxConcurrent),
    };
    const attempt = async (): Promise<Blocked | undefined> => {
      const tokens = waiting();
      if (tokens.length === 0) {
        this.#send('leave', { limit: lane });
        return void resolve([]);
      }
      const id = String(++this.#lastId);
      const [taken, waitMs] = await this.#link.run<[number, number]>('pass', { ...terms, id, tokens });
      if (taken === 0) return { limit: lane, waitMs };
      const passAt = (index: number): Pass => ({ return: (used) => this.#release(`${id}.${index}`, { tokens: used }) });
      return void resolve(Array.from({ length: taken }, (_, index) => passAt(index)));
    };
    this.room.join(lane, { attempt: () => attempt().catch((error) => void reject(error)) });
    return promise;
  }

  /** One that waited for Redis to come back would be stale. */
  coolDown(name: string, ms: number): void {
    if (this.#link.isUp) this.#send('coolDown', { lane: `lane:${name}`, name, ms });
  }

  reserve(claim: () => SharedClaim, signal: AbortSignal): Promise<Hold | Shortfall> {
    const { promise, resolve, reject } = Promise.withResolvers<Hold | Shortfall>();
    const id = String(++this.#lastId);
    const names = claim().budgets.map(({ agentId }) => budgetOf(agentId));
    const attempt = async (waitingAt?: string): Promise<Blocked | undefined> => {
      const verdict = await this.#link.run<Verdict>('reserve', { ...termsOf(claim()), id, waitingAt });
      if (verdict[0] === 'wait') return { limit: verdict[1], waitMs: verdict[2] };
      if (verdict[0] === 'spent')
        return void resolve({ index: verdict[1], spent: { tokens: Number(verdict[2]), costUsd: Number(verdict[3]) } });
      const hold: Hold = { outputTokens: verdict[1], settle: (spent) => this.#release(id, spent) };
      if (signal.aborted) hold.settle({ tokens: 0, costUsd: 0 });
      return void resolve(hold);
    };
    const waiter = { attempt: (at?: string) => attempt(at).catch((error) => void reject(error)) } satisfies Waiter;
    signal.addEventListener('abort', () => {
      for (const name of names) this.room.leave(name, waiter);
      reject(signal.reason);
    });

    const crowded = this.#link.isUp ? names.find((name) => this.room.hasWaitersAt(name)) : names[0];
    if (crowded) this.room.join(crowded, waiter);
    else void waiter.attempt().then((blocked) => blocked && !signal.aborted && this.room.join(blocked.limit, waiter));
    return promise;
  }

  /** Of an agent's budget, or the runtime's. With `reset`, as it was before what had been spent was forgotten. */
  async balance(agentId: string | undefined, reset: boolean): Promise<Balance> {
    const reply = this.#link.isUp && this.#link.run<(string | null)[]>('balance', { budget: budgetOf(agentId), reset });
    if (!reply || !(await endsWithin(reply, BALANCE_DEADLINE_MS)))
      throw new RookeryError('BACKEND_UNAVAILABLE', 'Redis, which keeps the budgets, does not answer. Try again.');
    const [tokens = 0, costUsd = 0, reservedTokens = 0, reservedCostUsd = 0] = (await reply).map(Number);
    return { tokens, costUsd, reservedTokens, reservedCostUsd };
  }

  async close(): Promise<void> {
    await this.#link.close();
    clearInterval(this.#heart);
    this.room.wake();
  }

  #send(script: ScriptName, input: object): void {
    this.#link.run(script, input).catch(ignore);
  }

  #release(id: string, used: Partial<Amount> | undefined): void {
    this.#send('release', { id, used });
  }

  async #beat(): Promise<void> {
    if (this.#isBeating) return;
    this.#isBeating = true;
    await this.#link.run('beat', {}).catch(ignore);
    this.#isBeating = false;
  }
}
