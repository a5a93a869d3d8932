import { laneOf } from '../../protocol/attempt.js';
import { invalidOption } from '../../protocol/options.js';
import { keyring } from '../providers/keyring.js';
import type { Provider } from '../providers/provider.js';
import { Lane } from './lane.js';
import type { SharedLimits, Sharing } from './shared-limits.js';

const IDLE_MS = 60_000;

function sharedLaneOf(provider: Provider, model: string): string {
  return laneOf(keyring.sharedAccount(provider), model);
}

/** The lanes that are under a limit. One exists only from when a limit is first met until it has long been idle. */
export class Lanes {
  /** Where rate limits, and the budgets of the runtime and its agents, are kept if not here. */
  shared: SharedLimits | undefined;
  readonly #byName = new Map<string, Lane>();
  /** When each cool-down that another runtime has told of ends, by the lane's shared name. */
  readonly #coolUntil = new Map<string, number>();
  readonly #announce: (lane: string, isOn: boolean) => void;
  #sweeper: NodeJS.Timeout | undefined;

  constructor(announce: (lane: string, isOn: boolean) => void) {
    this.#announce = announce;
  }

  find(provider: Provider, model: string): Lane | undefined {
    if (this.#byName.size + this.#coolUntil.size === 0 || provider.rateLimit === false) return undefined;
    const lane = this.#byName.get(laneOf(keyring.account(provider), model));
    if (lane || this.#coolUntil.size === 0) return lane;
    const coolMs = (this.#coolUntil.get(sharedLaneOf(provider, model)) ?? 0) - performance.now();
    if (coolMs <= 0) return undefined;
    const cooling = this.#add(provider, model);
    cooling.coolDown(coolMs);
    return cooling;
  }

  open(provider: Provider, model: string): Lane {
    const lane = this.find(provider, model) ?? this.#add(provider, model);
    if (lane.share?.limits !== this.shared) this.#shareLane(lane, provider, model);
    if (provider.rateLimit) lane.limitTo(provider.rateLimit);
    return lane;
  }

  /** `findInUse` calls `find` for the turns that have started, so that a cool-down holds up their next requests too. */
  share(limits: SharedLimits, findInUse: () => void): Sharing {
    if (this.shared) throw invalidOption('shareLimits', `another module shares this runtime's limits already.`);
    this.shared = limits;
    return {
      coolDown: (name, ms) => {
        const now = performance.now();
        const isNews = (this.#coolUntil.get(name) ?? 0) <= now;
        if (isNews || (this.#coolUntil.get(name) as number) < now + ms) this.#coolUntil.set(name, now + ms);
        for (const lane of this.#byName.values()) if (lane.share?.name === name) lane.coolDown(ms);
        this.#sweepLater();
        if (isNews) findInUse();
      },
      [Symbol.dispose]: () => {
        if (this.shared === limits) this.shared = undefined;
      },
    };
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }

  #add(provider: Provider, model: string): Lane {
    const name = laneOf(keyring.account(provider), model);
    const lane = new Lane();
    this.#shareLane(lane, provider, model);
    this.#byName.set(name, lane);
    this.#announce(name, true);
    this.#sweepLater();
    return lane;
  }

  #shareLane(lane: Lane, provider: Provider, model: string): void {
    lane.share = this.shared && { limits: this.shared, name: sharedLaneOf(provider, model) };
  }

  #sweepLater(): void {
    this.#sweeper ??= setInterval(() => this.#sweep(), IDLE_MS).unref();
  }

  #sweep(): void {
    const now = performance.now();
    for (const [name, until] of this.#coolUntil) if (until <= now) this.#coolUntil.delete(name);
    for (const [name, lane] of this.#byName) {
      if (now - lane.lastUsedAt < IDLE_MS || !lane.isSpent(now)) continue;
      this.#byName.delete(name);
      this.#announce(name, false);
    }
    if (this.#byName.size + this.#coolUntil.size === 0) this.close();
  }
}
