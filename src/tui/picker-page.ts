import { count } from '../protocol/figures.js';
import { asPasted, asTyped, withCursor } from './draft.js';
import type { Page } from './page.js';
import { Selection } from './selection.js';
import { dim, inline, spread } from './text.js';
import { Input, parseKey } from './toolkit.js';

export interface PickerOptions {
  title: string;
  /** What choosing an id that is not listed does, as in `start a new session`. */
  unlisted: string;
  /** Asked only for the rows on the screen. It is safe to print. */
  detailOf(id: string): string;
  choose(id: string): void;
}

/** A list of ids that narrows as the person types. */
export class PickerPage implements Page {
  readonly hints = ['Enter opens', 'Esc back', '↑↓ move', 'type to search'];
  readonly #options: PickerOptions;
  readonly #input = new Input();
  readonly #selection = new Selection();
  /** Undefined until they have loaded. */
  #ids: string[] | undefined;
  /** The rows for one search. They are found when needed, so a burst of keys costs one pass. */
  #found: { search: string; rows: string[]; isListed: boolean } | undefined;

  constructor(options: PickerOptions) {
    this.#options = options;
  }

  get title(): string[] {
    if (!this.#ids) return [this.#options.title];
    const { search, rows, isListed } = this.#matches;
    const total = count(this.#ids.length);
    return [this.#options.title, search ? `${count(rows.length - Number(!isListed))} of ${total}` : total];
  }

  list(ids: string[]): void {
    this.#ids = ids;
    this.#found = undefined;
  }

  render(width: number, height: number): string[] {
    const { search, rows, isListed } = this.#matches;
    const { unlisted, detailOf } = this.#options;
    const list = this.#selection.render(rows, width, height - 2, (id, room) =>
      spread(inline(id), id === search && !isListed ? unlisted : detailOf(id), Math.min(room, 97)),
    );
    const note = this.#ids ? `  None yet. Type an id to ${unlisted}.` : '  Loading…';
    return [
      ...this.#input.render(width).map(withCursor),
      dim('─'.repeat(width)),
      ...(list.length > 0 ? list : [dim(note)]),
    ];
  }

  press(key: string): void {
    const name = parseKey(key) ?? '';
    if (name === 'enter') {
      const id = this.#matches.rows[this.#selection.index];
      if (id !== undefined) this.#options.choose(id);
    } else if (name.length === 1 || !this.#selection.press(key, this.#matches.rows.length)) {
      this.#input.handleInput(asTyped(key));
    }
  }

  paste(text: string): void {
    this.#input.handleInput(asPasted(inline(text)));
  }

  /** An exact match comes first. A search that has none is itself the last row. */
  get #matches(): { search: string; rows: string[]; isListed: boolean } {
    const search = this.#input.getValue().trim();
    if (this.#found?.search === search) return this.#found;
    const ids = this.#ids ?? [];
    const needle = search.toLowerCase();
    const isListed = !search || !this.#ids || ids.includes(search);
    const rows = search ? ids.filter((id) => id !== search && id.toLowerCase().includes(needle)) : ids;
    if (search && this.#ids) rows.splice(isListed ? 0 : rows.length, 0, search);
    this.#selection.index = 0;
    this.#found = { search, rows, isListed };
    return this.#found;
  }
}
