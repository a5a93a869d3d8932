import { printable } from '../protocol/printable.js';
import { PASTE_END, PASTE_START } from './keyboard.js';
import { dim } from './text.js';
import { Editor, type EditorTheme, FAKE_CURSOR_END, FAKE_CURSOR_START, parseKey, type TUI } from './toolkit.js';

/** What a draft must leave to the rest of the page. */
const ROWS_ABOVE = 7;
const UP = '\x1b[A';
const CURSOR = '\x1b[7m';
const CURSOR_END = '\x1b[27m';
/** The editor would turn a pasted tab into spaces, so it holds the symbol for one. */
const TAB = '\u2409';

/** A key for one of the library's editors, which echo any character that is not an ASCII control. */
export function asTyped(key: string): string {
  return key >= '\x80' ? printable(key) : key;
}

/** Pasted text for one of the library's editors. */
export function asPasted(text: string): string {
  return PASTE_START + printable(text.replace(/\r\n?/g, '\n')).replaceAll('\t', TAB) + PASTE_END;
}

/** A row from one of the library's editors, which only mark where the cursor is. */
export function withCursor(row: string): string {
  return row.replace(FAKE_CURSOR_START, CURSOR).replace(FAKE_CURSOR_END, CURSOR_END);
}

/** The message that the person is writing. */
export class Draft {
  readonly #terminal = { rows: 0 };
  // Of its host and its theme, an editor with no completion uses only these.
  readonly #editor = new Editor(
    { terminal: this.#terminal, requestRender() {} } as TUI,
    { borderColor: dim } as EditorTheme,
    { paddingX: 2 },
  );

  constructor(send: (text: string) => void) {
    this.#editor.onSubmit = (text) => {
      if (!text) return;
      this.#editor.addToHistory(text);
      send(text.replaceAll(TAB, '\t'));
    };
  }

  get isEmpty(): boolean {
    return this.#editor.getText() === '';
  }

  clear(): void {
    this.#editor.setText('');
  }

  /** In a low terminal, only the row with the cursor. */
  render(width: number, height: number): string[] {
    this.#terminal.rows = height;
    const rows = this.#editor
      .render(width)
      .map(withCursor)
      .map((row, index) => (index === 1 ? `› ${row.slice(2)}` : row));
    return rows.length + ROWS_ABOVE <= height ? rows : rows.filter((row) => row.includes(CURSOR));
  }

  press(key: string): void {
    this.#editor.handleInput(parseKey(key) === 'ctrl+p' ? UP : asTyped(key));
  }

  paste(text: string): void {
    this.#editor.handleInput(asPasted(text));
  }
}
