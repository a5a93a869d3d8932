import { createHistogram } from 'node:perf_hooks';
import { PERCENTILES, STATISTICS, type Summary } from '../report.js';

/** A histogram holds whole numbers from 1. */
const SCALE = 1000;
const HIGHEST = 2 ** 36;

export function rounded(value: number): number {
  return Math.round(value * SCALE) / SCALE;
}

export function ratio(part: number, whole: number): number | null {
  return whole > 0 ? part / whole : null;
}

/** Any number of samples, in fixed memory. */
export class Distribution {
  readonly #histogram = createHistogram({ highest: HIGHEST });
  #count = 0;
  #sum = 0;
  #min = Infinity;
  #max = 0;

  add(sample: number): void {
    const value = Math.max(0, sample);
    this.#histogram.record(Math.min(Math.max(1, Math.round(value * SCALE)), HIGHEST));
    this.#count++;
    this.#sum += value;
    this.#min = Math.min(this.#min, value);
    this.#max = Math.max(this.#max, value);
  }

  summary(): Summary {
    const count = this.#count;
    const figures: Record<string, number> = { min: this.#min, max: this.#max, mean: this.#sum / count };
    for (const name of PERCENTILES) {
      const value = this.#histogram.percentile(Number(name.slice(1))) / SCALE;
      figures[name] = Math.min(Math.max(value, this.#min), this.#max);
    }
    const entries = STATISTICS.map((name) => [name, count > 0 ? rounded(figures[name] as number) : null]);
    return { count, ...Object.fromEntries(entries) };
  }
}
