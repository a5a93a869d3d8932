/** One timer for everything that is due in the same millisecond, however many streams are open. */
export class Clock {
  readonly #slots = new Map<number, { timer: NodeJS.Timeout; callbacks: (() => void)[] }>();

  /** `time` is on the scale of `performance.now()`. */
  at(time: number, callback: () => void): void {
    const due = Math.ceil(time);
    const slot = this.#slots.get(due);
    if (slot) slot.callbacks.push(callback);
    else this.#slots.set(due, { timer: this.#arm(due), callbacks: [callback] });
  }

  stop(): void {
    for (const { timer } of this.#slots.values()) clearTimeout(timer);
    this.#slots.clear();
  }

  #arm(due: number): NodeJS.Timeout {
    return setTimeout(this.#fire, Math.max(Math.ceil(due - performance.now()), 1), due);
  }

  readonly #fire = (due: number): void => {
    const slot = this.#slots.get(due);
    if (!slot) return;
    // Node's timers can be a little early, and a scripted latency is a minimum.
    if (performance.now() < due) {
      slot.timer = this.#arm(due);
      return;
    }
    this.#slots.delete(due);
    for (const callback of slot.callbacks) callback();
  };
}
