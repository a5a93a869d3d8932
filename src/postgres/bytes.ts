/** Marks UTF-16, which is how a string with a lone surrogate is kept: UTF-8 has no form for one, and no such byte. */
const UTF16_MARK = 0xff;

/** No two strings have the same bytes. */
export function toBytes(text: string): Buffer {
  return text.isWellFormed() ? Buffer.from(text) : Buffer.concat([Buffer.of(UTF16_MARK), Buffer.from(text, 'utf16le')]);
}

/** The same bytes, as a `bytea` literal. */
export function toBytea(text: string): string {
  return `\\x${toBytes(text).toString('hex')}`;
}

export function fromBytes(bytes: Buffer): string {
  return bytes[0] === UTF16_MARK ? bytes.toString('utf16le', 1) : bytes.toString();
}

/** How many bytes these literals stand for. */
export function bytesIn(literals: readonly string[]): number {
  return literals.reduce((sum, literal) => sum + literal.length / 2 - 1, 0);
}
