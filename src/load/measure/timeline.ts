import type { Interval } from '../report.js';
import { rounded } from './distribution.js';

const MAX_SLICES = 64;

class Slice {
  sent = 0;
  ok = 0;
  failed = 0;
  /** Unset if no request began or ended here. */
  peakOpen: number | undefined;
  lastOpen: number | undefined;
  ttftCount = 0;
  ttftSumMs = 0;
  ttftMaxMs = 0;

  noteOpen(before: number, after: number): void {
    this.peakOpen = Math.max(this.peakOpen ?? 0, before, after);
    this.lastOpen = after;
  }

  noteTtft(ms: number): void {
    this.ttftCount++;
    this.ttftSumMs += ms;
    this.ttftMaxMs = Math.max(this.ttftMaxMs, ms);
  }

  absorb(next = new Slice()): this {
    for (const name of ['sent', 'ok', 'failed', 'ttftCount', 'ttftSumMs'] as const) this[name] += next[name];
    this.ttftMaxMs = Math.max(this.ttftMaxMs, next.ttftMaxMs);
    if (next.lastOpen !== undefined) this.noteOpen(next.peakOpen ?? 0, next.lastOpen);
    return this;
  }
}

/** A test's course in a bounded number of slices, which widen as it goes on. */
export class Timeline {
  intervalMs = 500;
  #slices: Slice[] = [];

  at(elapsedMs: number): Slice {
    while (elapsedMs >= this.intervalMs * MAX_SLICES) {
      this.#slices = this.#slices.flatMap((slice, at, all) => (at % 2 === 0 ? slice.absorb(all[at + 1]) : []));
      this.intervalMs *= 2;
    }
    const index = Math.max(0, Math.floor(elapsedMs / this.intervalMs));
    while (this.#slices.length <= index) this.#slices.push(new Slice());
    return this.#slices[index] as Slice;
  }

  intervals(): Interval[] {
    let open = 0;
    return this.#slices.map(
      ({ sent, ok, failed, peakOpen = open, lastOpen = open, ttftCount, ttftSumMs, ttftMaxMs }, at) => {
        open = lastOpen;
        return {
          atMs: at * this.intervalMs,
          sent,
          ok,
          failed,
          peakOpen,
          meanTtftMs: ttftCount > 0 ? rounded(ttftSumMs / ttftCount) : null,
          maxTtftMs: ttftCount > 0 ? rounded(ttftMaxMs) : null,
        };
      },
    );
  }
}
