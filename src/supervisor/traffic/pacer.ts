/** How much lateness may be made up at once. It covers a timer's coarseness, and is too short to be a burst. */
export const CATCH_UP_MS = 50;
/** Limits are by the minute, so nothing holds up what follows it for longer, unless the limit is under one a minute. */
export const MINUTE_MS = 60_000;

/** Spaces things evenly. Servers meter a minute's allowance in much shorter spans, so none of it is spent up front. */
export class Pacer {
  /** Units a millisecond. */
  rate = Infinity;
  /** When the next thing may go. */
  readyAt = 0;

  spend(units: number, now: number): void {
    if (this.rate === Infinity) return;
    this.readyAt = Math.max(this.readyAt, now - CATCH_UP_MS);
    this.amend(units, now);
  }

  /** Corrects an earlier `spend` by this many units, up or down. */
  amend(units: number, now: number): void {
    this.readyAt = Math.min(this.readyAt + units / this.rate, now + Math.max(MINUTE_MS, 1 / this.rate));
  }
}
