import { lstat, readdir, readlink } from 'node:fs/promises';
import { join } from 'node:path';

/**
 * What a jail shows of a Linux system, by folder. These are lists of what is safe, because root can read every secret
 * in `/etc`, anyone can read some, and images often keep an app and its settings in `/usr/src` or `/usr/app`.
 */
const SHOWN: Record<string, RegExp> = {
  '/': /^(s?bin|lib(x?32|64)?)$/,
  '/usr': /^(s?bin|lib(x?32|64|exec)?|include|share|.+-linux-\w+)$/,
  '/usr/local': /^(s?bin|lib(64|exec)?|include|share|go)$/,
  '/etc':
    /^(alternatives|ld\.so\.(cache|conf|conf\.d)|ld-musl-.+|passwd|group|nsswitch\.conf|localtime|os-release|mime\.types|protocols|services|fonts|java-.+|ca-certificates|crypto-policies)$/,
  '/etc/ssl': /^(certs|cert\.pem|openssl\.cnf)$/,
  '/etc/pki': /^ca-trust$/,
  '/etc/pki/tls': /^(certs|cert\.pem|openssl\.cnf)$/,
};

export interface SystemEntry {
  path: string;
  /** Where it leads, if it is a link to make again and not something to mount. */
  link: string | undefined;
}

async function shownIn([folder, names]: [string, RegExp]): Promise<SystemEntry[]> {
  const paths = (await readdir(folder).catch(() => []))
    .filter((name) => names.test(name))
    .map((name) => join(folder, name));
  return Promise.all(
    paths.map(async (path) => ({
      path,
      link: (await lstat(path)).isSymbolicLink() ? await readlink(path) : undefined,
    })),
  );
}

let entries: Promise<SystemEntry[]> | undefined;

export function systemEntries(): Promise<SystemEntry[]> {
  entries ??= Promise.all(Object.entries(SHOWN).map(shownIn)).then((lists) => lists.flat());
  return entries;
}
