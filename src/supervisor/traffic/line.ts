import { Queue, type Queued } from '../../protocol/linked-queue.js';

/** Something that the scheduler should not start more turns into. */
export interface Obstacle {
  /** Calls `resume` once, when there is room again. */
  whenClear(resume: () => void): void;
}

/** With this many requests waiting, more turns would only take up memory. */
const CONGESTED = 1024;
/** A large message counts as one request for each this many bytes. */
const BYTES_A_PLACE = 65_536;
const RESUMED_AT_ONCE = 64;

export interface Waiter<Item> extends Queued<Item> {
  /** Of its turn's message, in bytes. */
  readonly size: number;
}

/** Requests that wait, in order, for one limit. */
export class Line<Item extends Waiter<Item>> implements Obstacle {
  readonly #queue = new Queue<Item>();
  #length = 0;
  #held: (() => void)[] = [];
  #resumedUpTo = 0;
  #isResuming = false;

  get first(): Item | undefined {
    return this.#queue.first;
  }

  get isEmpty(): boolean {
    return this.#length === 0;
  }

  get isCongested(): boolean {
    return this.#length >= CONGESTED;
  }

  join(item: Item, atFront: boolean): void {
    if (atFront) this.#queue.unshift(item);
    else this.#queue.push(item);
    this.count(item.size, 1);
  }

  leave(item: Item): void {
    this.#queue.remove(item);
    this.count(item.size, -1);
  }

  /** Also for a turn that waits on this limit outside the line, as in a back-off. */
  count(size: number, change: 1 | -1): void {
    this.#length += change * Math.ceil((size + 1) / BYTES_A_PLACE);
    if (this.#isResuming || this.#length > CONGESTED / 2 || this.#held.length === 0) return;
    this.#isResuming = true;
    setImmediate(this.#resumeSome);
  }

  whenClear(resume: () => void): void {
    this.#held.push(resume);
  }

  /** A few at a time, since a resumed turn takes a moment to join the line, and may never join it. */
  readonly #resumeSome = (): void => {
    const some = this.#held.slice(this.#resumedUpTo, this.#resumedUpTo + RESUMED_AT_ONCE);
    this.#resumedUpTo += some.length;
    if (this.#resumedUpTo * 2 >= this.#held.length) {
      this.#held = this.#held.slice(this.#resumedUpTo);
      this.#resumedUpTo = 0;
    }
    for (const resume of some) resume();
    this.#isResuming = this.#held.length > 0 && !this.isCongested;
    if (this.#isResuming) setTimeout(this.#resumeSome, 1);
  };
}
