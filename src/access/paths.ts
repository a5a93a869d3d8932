import { isAbsolute, relative, sep } from 'node:path';

/** Whether `path` is `folder` or lies under it. Both are absolute, and are compared as written. */
export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}
