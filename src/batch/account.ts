import { addUsage, costOf, noUsage, type Price, type Usage } from '../protocol/usage.js';

/** What the journal keeps of a job's spending. */
export interface Balance {
  usage: Usage;
  /** Of `usage`, what runs with no price have used. */
  unpriced: Usage;
  /** What the rows in flight are likely to cost. Only a run that is killed leaves any. */
  stakedUsd: number;
}

/** What all runs of a job have spent. */
export class Account {
  readonly #usage: Usage;
  /** Only while there is no price. */
  readonly #unpriced: Usage | undefined;
  #stakedUsd = 0;
  #stakes = 0;

  /** Counts what earlier runs could not: what they used with no price, and what was in flight when they died. */
  constructor({ usage = noUsage(), unpriced = noUsage(), stakedUsd }: Partial<Balance> = {}, price?: Price) {
    this.#usage = usage;
    if (price) addUsage(usage, { ...noUsage(), costUsd: costOf(unpriced, price) });
    else this.#unpriced = unpriced;
    if (stakedUsd) addUsage(usage, { ...noUsage(), costUsd: stakedUsd });
  }

  get balance(): Balance {
    return { usage: { ...this.#usage }, unpriced: this.#unpriced ?? noUsage(), stakedUsd: this.#stakedUsd };
  }

  add(usage: Usage): void {
    addUsage(this.#usage, usage);
    if (this.#unpriced && usage.costUsd === undefined) addUsage(this.#unpriced, usage);
  }

  /** Returns the way to take the stake back. */
  stake(usd: number): () => void {
    this.#stakedUsd += usd;
    this.#stakes++;
    // Sums of dollars leave dust.
    return () => {
      this.#stakedUsd = --this.#stakes === 0 ? 0 : this.#stakedUsd - usd;
    };
  }
}
