import { createHash } from 'node:crypto';
import { isObject } from '../protocol/options.js';

/** An object from a server: any field may be missing, null or of another type. */
export type Loose = Record<string, unknown>;

const NOTHING: Loose = Object.freeze({});

/** `JSON.stringify` escapes a surrogate only when it stands alone. Escaped backslashes are matched to step over them. */
const LONE_SURROGATE = /\\\\|\\ud[89a-f][0-9a-f]{2}/g;

/** JSON in which every string is well-formed UTF-16, since servers refuse half a surrogate pair. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value);
  return json.includes('\\ud') ? json.replace(LONE_SURROGATE, (found) => (found.length > 2 ? '\ufffd' : found)) : json;
}

/** Gives `undefined` for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function objectIn(value: unknown): Loose {
  return isObject(value) ? value : NOTHING;
}

export function stringIn(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

/** An id, index or code, which one server gives as a number and another as a string. */
export function labelIn(value: unknown): string {
  return typeof value === 'number' ? String(value) : stringIn(value);
}

export function listIn(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return value === undefined || value === null ? [] : [value];
}

/** A stable name for a text, in letters and digits. */
export function digest(text: string, length: number): string {
  return createHash('sha256').update(text, 'utf16le').digest('base64url').replace(/[-_]/g, '').slice(0, length);
}
