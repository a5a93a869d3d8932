/** At most `size` units of `text`, never ending in half a surrogate pair, with a note of what was cut. */
export function clip(text: string, size: number): string {
  if (text.length <= size) return text;
  return `${text.slice(0, size).toWellFormed()}\n[Clipped: ${text.length - size} more characters.]`;
}
