import { unescape as percentDecode } from 'node:querystring';
import type { JsonSchema } from '../protocol/model.js';
import { isObject } from '../protocol/options.js';

function compiles(pattern: string): boolean {
  try {
    new RegExp(pattern, 'u');
    return true;
  } catch {
    return false;
  }
}

function resolves(ref: string, root: unknown): boolean {
  const [start, ...keys] = ref.split('/');
  let node = start === '#' ? root : undefined;
  for (const key of keys) {
    const name = percentDecode(key).replaceAll('~1', '/').replaceAll('~0', '~');
    node = (node as Record<string, unknown> | null | undefined)?.[name];
  }
  return node !== undefined;
}

/**
 * A server's schema, less what would make every check of an input throw: a pattern in another language's dialect, or a
 * reference to nothing. The server still checks those itself.
 */
export function checkableSchema(given: unknown): JsonSchema {
  const root = { type: 'object', ...(isObject(given) && given) };
  return JSON.parse(JSON.stringify(root), (key, value) => {
    if (key === 'pattern' && typeof value === 'string' && !compiles(value)) return undefined;
    if (key === '$ref' && typeof value === 'string' && !resolves(value, root)) return undefined;
    return value;
  });
}
