import type { Readable } from 'node:stream';

export interface CappedBytes {
  bytes: Uint8Array;
  /** Whether the stream had more. */
  isCut: boolean;
}

/** Reads a stream to its end, or destroys it once it has given more than `max` bytes. */
export async function readCapped(stream: Readable, max: number): Promise<CappedBytes> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > max) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, max)), isCut: size > max };
}

/** A `Buffer` arrives on another thread as a plain `Uint8Array`. This copies nothing. */
export function asBuffer({ buffer, byteOffset, byteLength }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}
