import { LRUCache } from 'lru-cache';
import { invalidOption } from '../protocol/options.js';

const DAY_MS = 86_400_000;
const OFFSET = /GMT([+-])(\d\d):(\d\d)/;

/** A time zone. A wall time is what its clocks show, written as if that were a time in UTC. */
class Zone {
  readonly #format: Intl.DateTimeFormat;

  constructor(name: string) {
    this.#format = new Intl.DateTimeFormat('en', { timeZone: name, timeZoneName: 'longOffset' });
  }

  wallTimeAt(instant: number): number {
    return instant + this.#offsetAt(instant);
  }

  /** When its clocks first reach a wall time: for one that they skip, the moment that they leap past it. */
  firstReaches(wallTime: number): number {
    let [early, late] = [wallTime - DAY_MS, wallTime + DAY_MS];
    const [before, after] = [this.#offsetAt(early), this.#offsetAt(late)];
    if (before === after || this.#offsetAt(wallTime - before) === before) return wallTime - before;
    while (late - early > 1) {
      const middle = Math.floor((early + late) / 2);
      if (this.#offsetAt(middle) === before) early = middle;
      else late = middle;
    }
    return Math.max(late, wallTime - after);
  }

  #offsetAt(instant: number): number {
    const [, sign, hours = 0, minutes = 0] = OFFSET.exec(this.#format.format(instant)) ?? [];
    return (Number(hours) * 60 + Number(minutes)) * (sign === '-' ? -60_000 : 60_000);
  }
}

const zones = new LRUCache<string, Zone>({ max: 1000, memoMethod: (name) => new Zone(name) });

export function zoneOf(name: string): Zone {
  return zones.memo(name);
}

export function checkZone(where: string, name: string): void {
  const refuse = (cause: string) =>
    invalidOption(
      where,
      `'timezone' cannot be '${name}': ${cause}. Give an IANA name, as in 'Europe/Paris', or 'UTC'.`,
    );
  // `Intl` takes these, but its BST is Bangladesh's, and its EST has no summer time.
  if (/^(?!GMT)[A-Z]{2,3}T$/i.test(name)) throw refuse('an abbreviation can stand for several zones');
  try {
    zoneOf(name);
  } catch {
    throw refuse('there is no such zone');
  }
}
