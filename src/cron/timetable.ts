import { Heap } from 'heap-js';

/** Timers stand still while a machine sleeps and know nothing of its clock, so the clock is read this often. */
const LONGEST_SLEEP_MS = 1000;
/** The host's event loop gets a turn after this many. */
const DUE_AT_ONCE = 1000;

interface Slot {
  readonly name: string;
  readonly at: number;
}

export interface TimetableOptions {
  keepAlive: boolean;
  onDue(name: string): void;
  onClockSetBack(): void;
}

/** One timer for any number of names, each with one time on the wall clock. */
export class Timetable {
  readonly #options: TimetableOptions;
  readonly #slots = new Map<string, Slot>();
  /** It may also hold slots that have been replaced, which are dropped when they surface. */
  readonly #heap = new Heap<Slot>((a, b) => a.at - b.at);
  #timer: NodeJS.Timeout | undefined;
  #wakeAt = Infinity;
  #lastRead = Date.now();

  constructor(options: TimetableOptions) {
    this.#options = options;
  }

  /** With no time, the name is taken off. */
  set(name: string, at: number | undefined): void {
    if (this.#slots.get(name)?.at === at) return;
    if (at === undefined) {
      this.#slots.delete(name);
    } else {
      const slot = { name, at };
      this.#slots.set(name, slot);
      this.#heap.push(slot);
    }
    if (this.#heap.size() > 2 * this.#slots.size) this.#heap.init([...this.#slots.values()]);
    if (this.#slots.size === 0 || (at ?? Infinity) < this.#wakeAt) this.#arm();
  }

  clear(): void {
    this.#slots.clear();
    this.#heap.clear();
    this.#arm();
  }

  #arm(): void {
    clearTimeout(this.#timer);
    this.#wakeAt = Infinity;
    const first = this.#heap.peek();
    if (!first || this.#slots.size === 0) return;
    const now = Date.now();
    this.#lastRead = Math.max(this.#lastRead, now);
    this.#wakeAt = Math.max(now, Math.min(first.at, now + LONGEST_SLEEP_MS));
    this.#timer = setTimeout(() => this.#wake(), this.#wakeAt - now);
    if (!this.#options.keepAlive) this.#timer.unref();
  }

  #wake(): void {
    const now = Date.now();
    if (now < this.#lastRead - LONGEST_SLEEP_MS) this.#options.onClockSetBack();
    this.#lastRead = now;
    for (let count = 0; count < DUE_AT_ONCE; count++) {
      const slot = this.#heap.peek();
      if (!slot || slot.at > now) break;
      this.#heap.pop();
      if (this.#slots.get(slot.name) !== slot) continue;
      this.#slots.delete(slot.name);
      this.#options.onDue(slot.name);
    }
    this.#arm();
  }
}
