import { laneOf } from '../../protocol/attempt.js';
import { keyring } from '../providers/keyring.js';
import type { Provider } from '../providers/provider.js';
import { Lane } from './lane.js';

const IDLE_MS = 60_000;

/** The lanes that are under a limit. One exists only from when a limit is first met until it has long been idle. */
export class Lanes {
  readonly #byName = new Map<string, Lane>();
  readonly #announce: (lane: string, isOn: boolean) => void;
  #sweeper: NodeJS.Timeout | undefined;

  constructor(announce: (lane: string, isOn: boolean) => void) {
    this.#announce = announce;
  }

  find(provider: Provider, model: string): Lane | undefined {
    if (this.#byName.size === 0 || provider.rateLimit === false) return undefined;
    return this.#byName.get(laneOf(keyring.account(provider), model));
  }

  open(provider: Provider, model: string): Lane {
    let lane = this.find(provider, model);
    if (!lane) {
      const name = laneOf(keyring.account(provider), model);
      lane = new Lane();
      this.#byName.set(name, lane);
      this.#announce(name, true);
      this.#sweeper ??= setInterval(() => this.#sweep(), IDLE_MS).unref();
    }
    if (provider.rateLimit) lane.limitTo(provider.rateLimit);
    return lane;
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }

  #sweep(): void {
    const now = performance.now();
    for (const [name, lane] of this.#byName) {
      if (now - lane.lastUsedAt < IDLE_MS || !lane.isSpent(now)) continue;
      this.#byName.delete(name);
      this.#announce(name, false);
    }
    if (this.#byName.size === 0) this.close();
  }
}
