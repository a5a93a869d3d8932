import type { Amount } from '../options.js';

function scramble(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) >>> 0;
}

/** Seeded random numbers. Each `stream` of a seed is its own sequence, so that timing cannot change who draws what. */
export class Random {
  #state: number;

  constructor(seed: number, stream: number) {
    this.#state = scramble(scramble(seed) + stream);
  }

  /** From 0, and below 1. */
  next(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    return scramble(this.#state) / 2 ** 32;
  }

  below(limit: number): number {
    return Math.floor(this.next() * limit);
  }

  draw(amount: Amount): number {
    if (typeof amount === 'number') return amount;
    return Math.min(amount.max, amount.min + this.below(amount.max - amount.min + 1));
  }

  exponential(mean: number): number {
    return -Math.log(1 - this.next()) * mean;
  }
}
