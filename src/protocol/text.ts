import { messageOf } from './errors.js';

/** At most `size` units of `text`, never ending in half a surrogate pair, with a note of what was cut. */
export function clip(text: string, size: number): string {
  if (text.length <= size) return text;
  return `${text.slice(0, size).toWellFormed()}\n[Clipped: ${text.length - size} more characters.]`;
}

/** One UTF-16 unit as JSON would escape it. */
export function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Values that `JSON.stringify` would throw on, or silently show as `{}`. */
function readable(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return value.toString();
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  return value instanceof Error ? { error: value.message } : value;
}

/** A tool's result as the model gets it: a string as it is, and anything else as JSON. */
export function toText(result: unknown): string {
  if (typeof result === 'string') return result;
  try {
    return JSON.stringify(result, readable) ?? 'Done.';
  } catch (thrown) {
    throw new Error(`the tool ran, but its result cannot be shown as JSON: ${messageOf(thrown)}`);
  }
}
