import { stripVTControlCharacters } from 'node:util';
import { printable } from '../protocol/printable.js';

const MOST_HELD_BYTES = 2 ** 20;

/** Keeps what the rest of the process prints, such as logs and warnings, off the screen, and prints it afterwards. */
export class HeldOutput {
  /** Reaches the terminal even while output is held. */
  readonly write: (text: string) => void = process.stdout.write.bind(process.stdout);
  readonly #originals = new Map<NodeJS.WriteStream, NodeJS.WriteStream['write']>();
  readonly #held: Buffer[] = [];
  #bytes = 0;

  hold(): void {
    for (const stream of [process.stdout, process.stderr].filter(({ isTTY }) => isTTY)) {
      this.#originals.set(stream, stream.write);
      stream.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
        if (this.#bytes < MOST_HELD_BYTES) this.#held.push(Buffer.from(chunk));
        this.#bytes += Buffer.byteLength(chunk);
        const callback = rest.at(-1);
        if (typeof callback === 'function') process.nextTick(callback);
        return true;
      };
    }
  }

  release(): void {
    for (const [stream, write] of this.#originals) stream.write = write;
    const held = Buffer.concat(this.#held);
    if (held.length > 0) this.write(printable(stripVTControlCharacters(held.toString())));
    if (this.#bytes > held.length) this.write(`\n[${this.#bytes - held.length} more bytes of output were not kept.]\n`);
  }
}
