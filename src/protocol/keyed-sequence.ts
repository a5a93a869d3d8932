/** Work under one key takes turns, in the order given. A key with no work costs nothing. */
export class KeyedSequence {
  readonly #ends = new Map<string, Promise<void>>();

  get isIdle(): boolean {
    return this.#ends.size === 0;
  }

  /** Runs `work` once all that came before it under `key` has ended, well or not. */
  run<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const result = Promise.resolve(this.#ends.get(key)).then(work);
    const forget = (): void => {
      if (this.#ends.get(key) === end) this.#ends.delete(key);
    };
    const end: Promise<void> = result.then(forget, forget);
    this.#ends.set(key, end);
    return result;
  }

  /** The end of the work given so far under `key`, if any is left. It never rejects. */
  endOf(key: string): Promise<void> | undefined {
    return this.#ends.get(key);
  }

  /** The end of all the work given so far. */
  ended(): Promise<unknown> {
    return Promise.all(this.#ends.values());
  }
}
