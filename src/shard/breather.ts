/** How long a shard rests, and so the most that this delays anything. */
const REST_MS = 4;
const WINDOW_MS = 50;
/** It rests only if that gathers at least this many chunks. */
const LEAST_A_REST = 8;
/** After a wake with this many, there is no time to spare. */
const BUSY_WAKE = 256;

const NEVER_SET = new Int32Array(new SharedArrayBuffer(4));

/**
 * Waking a thread costs more than reading a chunk. While many streams trickle in, the shard rests after each wake, so
 * that the next one finds many chunks, as a network card gathers its interrupts.
 */
export class Breather {
  /** Counts the turns of the event loop in which a chunk came. */
  #wake = 0;
  #isAwake = false;
  #trickledThisWake = 0;
  #trickledThisWindow = 0;
  #windowStart = 0;
  #isWorthResting = false;

  /** Takes what it returned for this stream's last chunk. A reply that comes all at once does not trickle. */
  noteChunk(lastWake: number): number {
    if (!this.#isAwake) {
      this.#isAwake = true;
      this.#wake++;
      setImmediate(this.#endWake);
    }
    if (lastWake > 0 && lastWake !== this.#wake) this.#trickledThisWake++;
    return this.#wake;
  }

  readonly #endWake = (): void => {
    const trickled = this.#trickledThisWake;
    const elapsedMs = performance.now() - this.#windowStart;
    this.#isAwake = false;
    this.#trickledThisWake = 0;
    this.#trickledThisWindow += trickled;
    if (elapsedMs >= WINDOW_MS) {
      this.#isWorthResting = (this.#trickledThisWindow / elapsedMs) * REST_MS >= LEAST_A_REST;
      this.#trickledThisWindow = 0;
      this.#windowStart += elapsedMs;
    }
    if (this.#isWorthResting && trickled > 0 && trickled < BUSY_WAKE) Atomics.wait(NEVER_SET, 0, 0, REST_MS);
  };
}
