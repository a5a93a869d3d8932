import { realpath } from 'node:fs/promises';
import { delimiter, isAbsolute } from 'node:path';
import { isWithin } from '../../access/paths.js';
import type { RealGrant } from './view.js';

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

function hostPath(): string {
  return process.env.PATH ?? DEFAULT_PATH;
}

/**
 * The real folders of a `PATH`, the system's first, less those where an agent or a repository could have put a program
 * of a trusted name.
 */
export async function trustedPath(grants: readonly RealGrant[], given = hostPath()): Promise<string[]> {
  const isSuspect = (folder: string): boolean =>
    !isAbsolute(folder) ||
    folder.includes('node_modules') ||
    grants.some(({ path, written, mode }) => mode === 'write' && (isWithin(path, folder) || isWithin(written, folder)));
  const folders = given.split(delimiter);
  const system = DEFAULT_PATH.split(delimiter).filter((folder) => folders.includes(folder));
  const others = await Promise.all(
    folders.filter((folder) => !isSuspect(folder)).map((folder) => realpath(folder).catch(() => folder)),
  );
  return [...new Set([...system, ...others.filter((folder) => !isSuspect(folder))])];
}

/** Where a command finds its programs. One that nobody is asked about must get those that it names. */
export async function commandPath(
  grants: readonly RealGrant[],
  isHarmless: boolean,
  given = hostPath(),
): Promise<string> {
  return isHarmless ? (await trustedPath(grants, given)).join(delimiter) || DEFAULT_PATH : given;
}
