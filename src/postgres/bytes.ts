/** Marks UTF-16, which is how a string with a lone surrogate is kept: UTF-8 has no form for one, and no such byte. */
const UTF16_MARK = 0xff;

/** A `bytea` literal. No two strings have the same one. */
export function toBytea(text: string): string {
  if (text.isWellFormed()) return `\\x${Buffer.from(text).toString('hex')}`;
  return `\\x${UTF16_MARK.toString(16)}${Buffer.from(text, 'utf16le').toString('hex')}`;
}

export function fromBytea(bytes: Buffer): string {
  return bytes[0] === UTF16_MARK ? bytes.toString('utf16le', 1) : bytes.toString();
}

/** How many bytes these literals stand for. */
export function bytesIn(literals: readonly string[]): number {
  return literals.reduce((sum, literal) => sum + literal.length / 2 - 1, 0);
}
