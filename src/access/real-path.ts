import { lstatSync, readlinkSync, realpathSync, type Stats } from 'node:fs';
import { isAbsolute, join, parse, sep } from 'node:path';

/** As on Linux. */
const MAX_LINKS = 40;
const SEPARATOR = sep === '/' ? '/' : /[\\/]/;

export interface RealPath {
  /** It has no symlink in it, and what exists of it is spelled as on disk. */
  path: string;
  /** Where each symlink on the way lies. */
  links: string[];
}

/** What cannot be looked at counts as missing, so that a refusal tells nothing of what lies outside a grant. */
function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** `path` from `folder`, with `..` left in: what that means depends on the symlinks before it. */
export function fromFolder(folder: string, path: string): string {
  return isAbsolute(path) ? path : folder + sep + path;
}

function follow(path: string, links: string[]): string {
  let existing = parse(path).root;
  const missing: string[] = [];
  const names = path.slice(existing.length).split(SEPARATOR);
  for (const [at, name] of names.entries()) {
    if (name === '' || name === '.') continue;
    if (missing.length > 0) {
      if (name === '..') missing.pop();
      else missing.push(name);
      continue;
    }
    const next = join(existing, name);
    const stats = statsOf(next);
    if (!stats) missing.push(name);
    else if (!stats.isSymbolicLink()) existing = next;
    else if (links.push(next) > MAX_LINKS) throw new Error('The path has a loop of symlinks.');
    else return follow([fromFolder(existing, readlinkSync(next)), ...names.slice(at + 1)].join(sep), links);
  }
  return join(realpathSync.native(existing), ...missing);
}

/** Where an absolute path leads, whether or not anything is there. A dangling symlink leads to its target. It blocks. */
export function realPath(path: string): RealPath {
  const links: string[] = [];
  return { path: follow(path, links), links };
}
