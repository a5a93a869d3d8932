import { isObject } from '../protocol/options.js';
import type { Document, Path } from './document.js';

export interface Entry {
  name: string;
  /** As it is written, with no variable filled in. */
  declared: Record<string, unknown>;
  path: Path;
}

/** A section has names as its keys, or is a list whose items have theirs under `nameKey`, or are just a name. */
export function entriesOf(document: Document, key: string, section: unknown, nameKey: string): Entry[] {
  const entry = (name: unknown, declared: unknown, at: string | number): Entry => {
    const path = [key, at];
    if (typeof name !== 'string')
      throw document.mistake(path, `each item of '${key}' needs its '${nameKey}', as text.`);
    if (!isObject(declared)) throw document.mistake(path, `'${name}' must be followed by its options, or by nothing.`);
    return { name, declared, path };
  };
  if (isObject(section)) return Object.entries(section).map(([name, declared]) => entry(name, declared ?? {}, name));
  if (!Array.isArray(section)) throw document.mistake([key], `'${key}' must have names as its keys, or be a list.`);
  const names = new Set<string>();
  return section.map((item, at) => {
    const { [nameKey]: name, ...declared } = isObject(item) ? item : { [nameKey]: item };
    const found = entry(name, declared, at);
    if (names.has(found.name)) throw document.mistake(found.path, `'${key}' has '${found.name}' twice.`);
    names.add(found.name);
    return found;
  });
}
