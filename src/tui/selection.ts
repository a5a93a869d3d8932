import { sized, styled } from './text.js';
import { parseKey } from './toolkit.js';

/** A cursor in a list of any length, and the window that keeps it in sight. Only that window is ever drawn. */
export class Selection {
  index = 0;
  #top = 0;
  #height = 1;

  /** Returns whether the key was one that moves the cursor. */
  press(key: string, length: number): boolean {
    const page = this.#height;
    const moves: Record<string, number> = {
      up: -1,
      down: 1,
      pageUp: -page,
      pageDown: page,
      home: -length,
      end: length,
    };
    const move = moves[parseKey(key) ?? ''];
    if (move !== undefined) this.index = within(this.index + move, 0, length - 1);
    return move !== undefined;
  }

  render<Item>(items: Item[], width: number, height: number, rowOf: (item: Item, width: number) => string): string[] {
    this.#height = height;
    this.index = within(this.index, 0, items.length - 1);
    this.#top = within(within(this.#top, this.index - height + 1, this.index), 0, items.length - height);
    return items.slice(this.#top, this.#top + height).map((item, offset) => {
      const row = rowOf(item, width - 3);
      return this.#top + offset === this.index ? styled(['bold', 'cyan'], sized(`› ${row}`, width)) : `  ${row}`;
    });
  }
}

function within(value: number, min: number, max: number): number {
  return Math.max(min, Math.min(max, value));
}
