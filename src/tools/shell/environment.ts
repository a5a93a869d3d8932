import { delimiter, isAbsolute } from 'node:path';
import { isWithin } from '../../access/paths.js';
import type { Grant } from '../../protocol/builtin.js';

export type Environment = Record<string, string>;

const DEFAULT_PATH = '/usr/local/bin:/usr/bin:/bin';

/** The host's values of these variables. */
export function inherit(...names: string[]): Environment {
  return Object.fromEntries(names.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : [])));
}

/** What every command gets, wherever it runs. */
export function baseEnvironment(): Environment {
  return { ...inherit('LANG', 'LC_ALL', 'LC_CTYPE', 'TZ'), TERM: 'dumb' };
}

export function hostPath(): string {
  return process.env.PATH ?? DEFAULT_PATH;
}

/** The folders of `PATH`, less those where an agent or a repository could have put a program of a trusted name. */
export function trustedPath(grants: readonly Grant[]): string[] {
  const isSuspect = (folder: string): boolean =>
    !isAbsolute(folder) ||
    folder.includes('node_modules') ||
    grants.some(({ path, mode }) => mode === 'write' && isWithin(path, folder));
  const folders = hostPath().split(delimiter);
  const system = DEFAULT_PATH.split(delimiter).filter((folder) => folders.includes(folder));
  return [...new Set([...system, ...folders.filter((folder) => !isSuspect(folder))])];
}
