import { StdinBuffer } from './toolkit.js';

export const PASTE_START = '\x1b[200~';
export const PASTE_END = '\x1b[201~';

/** Home and End as tmux and the Linux console send them, which the library's `parseKey` does not know. */
const USUAL_KEYS = new Map([
  ['\x1b[1~', '\x1b[H'],
  ['\x1b[4~', '\x1b[F'],
]);

/** Turns what a terminal sends into keys and pastes. */
export class Keyboard {
  readonly #parser = new StdinBuffer();
  #unparsed = '';
  /** Enough of the last chunk to find a marker that is split across two. */
  #tail = '';
  #isInPaste = false;

  constructor(press: (key: string) => void, paste: (text: string) => void) {
    this.#parser.on('data', (key) => press(USUAL_KEYS.get(key) ?? key)).on('paste', paste);
  }

  /** The parser searches all of a paste again for each chunk that it is given, so it gets the middle ones as one. */
  read(chunk: string): void {
    const recent = this.#tail + chunk;
    this.#tail = recent.slice(1 - PASTE_END.length);
    this.#unparsed += chunk;
    if (this.#isInPaste && !recent.includes(PASTE_END)) return;
    this.#isInPaste = recent.lastIndexOf(PASTE_START) > recent.lastIndexOf(PASTE_END);
    const text = this.#unparsed;
    this.#unparsed = '';
    this.#parser.process(text);
  }

  close(): void {
    this.#parser.destroy();
  }
}
