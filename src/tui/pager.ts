import { parseKey } from './toolkit.js';

/** Blocks of text, each in pieces that can be laid out alone. A block has at least one piece, and a piece one row. */
export interface Document {
  readonly blocks: number;
  piecesIn(block: number): number;
  rowsOf(block: number, piece: number, width: number): string[];
}

/** A place past the end of a piece, block or document stands for its last row. */
type Place = readonly [block: number, piece: number, row: number];

const START: Place = [0, 0, 0];
const END: Place = [Infinity, Infinity, Infinity];

/** A window on a document. It lays out only what it shows, so a frame costs the same however long the document is. */
export class Pager {
  readonly #document: Document;
  /** Whether a window that has reached the end stays there as the document grows. */
  readonly #follows: boolean;
  /** Undefined for the window that ends with the document. */
  #top: Place | undefined;
  #isAtEnd = false;
  #isWhole = false;
  #width = 1;
  #height = 1;

  constructor(document: Document, from: 'start' | 'end') {
    this.#document = document;
    this.#follows = from === 'end';
    this.#top = this.#follows ? undefined : START;
  }

  /** As of the last frame. */
  get isAtEnd(): boolean {
    return this.#isAtEnd;
  }

  /** Whether the last frame had all of the document. */
  get isWhole(): boolean {
    return this.#isWhole;
  }

  toEnd(): void {
    this.#top = undefined;
  }

  render(width: number, height: number): string[] {
    this.#width = width;
    this.#height = height;
    const below = this.#top ? this.#take(height + 1, this.#top, 1) : [];
    this.#isAtEnd = below.length <= height;
    const shown = this.#isAtEnd ? this.#take(height, END, -1).reverse() : below.slice(0, height);
    if (this.#isAtEnd) this.#top = this.#follows ? undefined : shown[0]?.place;
    this.#isWhole = this.#isAtEnd && !shown[0]?.place.some(Boolean);
    return shown.map(({ text }) => text);
  }

  /** Returns whether the key was one that scrolls. */
  press(key: string): boolean {
    const page = Math.max(1, this.#height - 1);
    const name = parseKey(key);
    if (name === 'up' || name === 'down') this.#scroll(name === 'up' ? -1 : 1, 1);
    else if (name === 'pageUp' || name === 'pageDown') this.#scroll(name === 'pageUp' ? -1 : 1, page);
    else if (name === 'home') this.#top = START;
    else if (name === 'end') this.toEnd();
    else return false;
    return true;
  }

  #scroll(direction: 1 | -1, rows: number): void {
    const top = this.#top ?? this.#take(this.#height, END, -1).at(-1)?.place;
    if (top) this.#top = this.#take(rows + 1, top, direction).at(-1)?.place;
  }

  #take(most: number, from: Place, direction: 1 | -1): { text: string; place: Place }[] {
    const document = this.#document;
    const edge = direction === 1 ? 0 : Infinity;
    const taken: { text: string; place: Place }[] = [];
    let [, firstPiece, firstRow] = from;
    for (const block of indices(document.blocks, from[0], direction)) {
      for (const piece of indices(document.piecesIn(block), firstPiece, direction)) {
        const rows = document.rowsOf(block, piece, this.#width);
        for (const row of indices(rows.length, firstRow, direction)) {
          if (taken.length >= most) return taken;
          taken.push({ text: rows[row] ?? '', place: [block, piece, row] });
        }
        firstRow = edge;
      }
      firstPiece = edge;
    }
    return taken;
  }
}

function* indices(length: number, first: number, direction: 1 | -1): Generator<number> {
  for (let index = Math.min(first, length - 1); index >= 0 && index < length; index += direction) yield index;
}
