/** What is kept from each end of a command's output. */
const END_BYTES = 15_000;

/** The start and the end of a stream of any length. */
export class Output {
  #head = Buffer.alloc(0);
  #tail = Buffer.alloc(0);
  #size = 0;

  get isEmpty(): boolean {
    return this.#size === 0;
  }

  add(chunk: Buffer): void {
    this.#size += chunk.length;
    const room = END_BYTES - this.#head.length;
    if (room > 0) this.#head = Buffer.concat([this.#head, chunk.subarray(0, room)]);
    this.#tail = Buffer.concat([this.#tail, chunk.subarray(room).subarray(-END_BYTES)]).subarray(-END_BYTES);
  }

  toString(): string {
    const cut = this.#size - this.#head.length - this.#tail.length;
    if (cut === 0) return Buffer.concat([this.#head, this.#tail]).toString();
    const advice = 'To see them, filter the output, or send it to a file in your folder and read that in parts.';
    return `${this.#head}\n[${cut} bytes left out. ${advice}]\n${this.#tail}`;
  }
}
