/** Something with text to send. */
export interface TextHolder {
  flushText(): void;
}

/** The wait grows with the number of turns that stream: it is nothing for a few, and at most 50 ms for hundreds. */
const MS_A_TURN = 0.25;
const LONGEST_WAIT_MS = 50;

/** Passing a piece of text to another thread costs more than reading it, so a busy shard passes fewer, longer ones. */
export class TextGatherer {
  #holders: TextHolder[] = [];
  #waitMs = 0;

  /** `flushText` is called soon, once for each call of this. */
  add(holder: TextHolder): void {
    if (this.#holders.push(holder) > 1) return;
    if (this.#waitMs < 1) setImmediate(this.#flush);
    else setTimeout(this.#flush, this.#waitMs);
  }

  readonly #flush = (): void => {
    const holders = this.#holders;
    this.#holders = [];
    this.#waitMs = Math.min(Math.floor(holders.length * MS_A_TURN), LONGEST_WAIT_MS);
    for (const holder of holders) holder.flushText();
  };
}
