const PIECE_SIZE = 2048;

/** Text of any length that may grow, in pieces small enough to lay out in a frame. Each piece starts a row. */
export class Passage {
  readonly #pieces: string[] = [];
  #uncut: string;
  length: number;

  constructor(text: string) {
    this.#uncut = text;
    this.length = text.length;
  }

  append(text: string): void {
    this.#uncut += text;
    this.length += text.length;
  }

  /** At least one. Text that nobody looks at is never cut. */
  get pieces(): readonly string[] {
    if (this.#uncut === '' && this.#pieces.length > 0) return this.#pieces;
    let rest = (this.#pieces.pop() ?? '') + this.#uncut;
    this.#uncut = '';
    while (rest.length > PIECE_SIZE) {
      const end = endOfPiece(rest.slice(0, PIECE_SIZE));
      this.#pieces.push(rest.slice(0, rest[end - 1] === '\n' ? end - 1 : end));
      rest = rest.slice(end);
    }
    this.#pieces.push(rest);
    return this.#pieces;
  }
}

/** After the last whole line, or else the last whole word, or else the last whole character. */
function endOfPiece(text: string): number {
  const isPairSplit = /[\ud800-\udbff]$/.test(text);
  return text.lastIndexOf('\n') + 1 || text.lastIndexOf(' ') + 1 || text.length - Number(isPairSplit);
}
