import { RookeryError } from '../protocol/errors.js';
import { HeldOutput } from './held-output.js';
import { Keyboard } from './keyboard.js';
import { truncateToWidth } from './toolkit.js';

export interface View {
  /** At most `height` rows. Any text in them that is not Rookery's own has been through `printable`. */
  render(width: number, height: number): string[];
  press(key: string): void;
  paste(text: string): void;
}

const FRAME_MS = 33;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

/** The alternate screen, no cursor, bracketed paste, and no wrapping, so that a misjudged width spoils one row only. */
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?2004h\x1b[?7l';
const LEAVE = '\x1b[0m\x1b[?7h\x1b[?2004l\x1b[?25h\x1b[?1049l';
const BEGIN_FRAME = '\x1b[?2026h';
const END_FRAME = '\x1b[?2026l';

let isTaken = false;

export function checkTerminal(): void {
  if (process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== 'dumb') return;
  throw new RookeryError(
    'NO_TERMINAL',
    `The terminal client needs an interactive terminal for both input and output. From a script or a pipe, use 'rookery run'.`,
  );
}

/** The process's terminal, while a view is on it. Only the rows that changed are written. */
export class Screen {
  readonly #closed = new AbortController();
  readonly #output = new HeldOutput();
  #view: View | undefined;
  #painted: string[] = [];
  #paintedAt = -Infinity;
  #nextFrame: NodeJS.Timeout | undefined;
  #fault: unknown;

  /** Resolves once it is closed and the terminal is restored, or rejects then with what the view threw. */
  async show(view: View, signal: AbortSignal | undefined): Promise<void> {
    if (isTaken) throw new RookeryError('NO_TERMINAL', 'Another terminal client has this terminal. Close it first.');
    const { stdin, stdout } = process;
    const { isRaw } = stdin;
    stdin.setRawMode(true);
    isTaken = true;
    this.#view = view;
    this.#output.hold();
    this.#output.write(ENTER);

    const keyboard = new Keyboard(
      (key) => this.#tellView(() => view.press(key)),
      (text) => this.#tellView(() => view.paste(text)),
    );
    this.#listen(stdin.setEncoding('utf8').resume(), 'data', (text) => keyboard.read(text));
    this.#listen(stdin, 'end', this.close);
    this.#listen(stdout, 'resize', this.repaint);
    this.#listen(process, 'exit', this.close);
    for (const name of SIGNALS) this.#listen(process, name, () => this.#closeOn(name));
    signal?.addEventListener('abort', this.close, { signal: this.#closed.signal });
    // A terminal that hangs up fails every call, the ones that restore it included.
    for (const stream of [stdin, stdout]) stream.on('error', this.close);
    this.redraw();

    await new Promise<void>((resolve) =>
      this.#onClose(() => {
        clearTimeout(this.#nextFrame);
        this.#view = undefined;
        keyboard.close();
        this.#output.write(LEAVE);
        stdin.pause().setRawMode(isRaw);
        this.#output.release();
        isTaken = false;
        setImmediate(resolve);
      }),
    );
    for (const stream of [stdin, stdout]) stream.off('error', this.close);
    if (this.#fault) throw this.#fault;
  }

  /** Restores the terminal before it returns. */
  readonly close = (): void => this.#closed.abort();

  /** Asks for a frame. However often it is called, there is at most one in `FRAME_MS`. */
  readonly redraw = (): void => {
    if (!this.#view) return;
    const wait = Math.max(0, this.#paintedAt + FRAME_MS - performance.now());
    this.#nextFrame ??= setTimeout(() => this.#guarded(() => this.#paint()), wait);
  };

  /** Asks for a frame that assumes nothing of what the terminal shows. */
  readonly repaint = (): void => {
    this.#painted = [];
    this.redraw();
  };

  #paint(): void {
    this.#nextFrame = undefined;
    // A terminal that was never told its size reports 0.
    const columns = process.stdout.columns || 80;
    const height = process.stdout.rows || 24;
    const rows = this.#view?.render(columns, height) ?? [];
    let changes = '';
    for (let index = 0; index < height; index++) {
      const row = rows[index] ?? '';
      if (row === this.#painted[index]) continue;
      this.#painted[index] = row;
      changes += `\x1b[${index + 1}H\x1b[2K${truncateToWidth(row, columns, '…')}\x1b[0m`;
    }
    if (changes) this.#output.write(BEGIN_FRAME + changes + END_FRAME);
    this.#paintedAt = performance.now();
  }

  #tellView(tell: () => void): void {
    if (this.#view) this.#guarded(tell);
    this.redraw();
  }

  #guarded(work: () => void): void {
    try {
      work();
    } catch (thrown) {
      this.#fault = thrown;
      this.close();
    }
  }

  /** The signal then does what it would have done: it goes to the host's listeners, or else it ends the process. */
  #closeOn(signal: NodeJS.Signals): void {
    this.close();
    if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
  }

  /** Ahead of the host's listeners, so that they find the terminal restored. */
  #listen(emitter: NodeJS.EventEmitter, event: string, listener: (text: string) => void): void {
    emitter.prependListener(event, listener);
    this.#onClose(() => emitter.off(event, listener));
  }

  #onClose(undo: () => void): void {
    this.#closed.signal.addEventListener('abort', undo);
  }
}
