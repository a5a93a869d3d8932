import { LIMITS } from '../../protocol/limits.js';

const NEWLINE = 10;
/** What is kept of each end of a line that is too long. */
const EDGE = 128;

/** A reply has three keys, so nothing but `jsonrpc` can stand between its id and one of its ends. */
const ID_FIRST = /^\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d+)\s*,\s*"(?!method)/;
const ID_LAST = /[{,]\s*"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$/;

export interface LineSink {
  line(text: string): void;
  /** The reply to this request was too long, and has been dropped. */
  overflow(id: number): void;
}

/** Makes the function that takes a server's output. A line over the limit is never held, and spoils no other. */
export function lineReader(sink: LineSink): (chunk: Buffer) => void {
  let pieces: Buffer[] = [];
  let size = 0;
  let head: string | undefined;

  function add(piece: Buffer): void {
    pieces.push(piece);
    size += piece.length;
    if (size <= LIMITS.frameBytes) return;
    const held = Buffer.concat(pieces);
    head ??= held.toString('latin1', 0, EDGE);
    pieces = [Buffer.from(held.subarray(-EDGE))];
  }

  function end(): void {
    const text = Buffer.concat(pieces).toString();
    const id = head === undefined ? undefined : (ID_FIRST.exec(head) ?? ID_LAST.exec(text))?.[1];
    if (head === undefined) sink.line(text);
    else if (id) sink.overflow(Number(id));
    pieces = [];
    size = 0;
    head = undefined;
  }

  return (chunk) => {
    let start = 0;
    for (let stop = chunk.indexOf(NEWLINE); stop >= 0; stop = chunk.indexOf(NEWLINE, start)) {
      add(chunk.subarray(start, stop));
      end();
      start = stop + 1;
    }
    if (start < chunk.length) add(chunk.subarray(start));
  };
}
