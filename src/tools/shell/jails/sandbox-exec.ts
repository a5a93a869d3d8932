import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CREDENTIAL_STORES } from '../../../access/credentials.js';
import { isWithin } from '../../../access/paths.js';
import { ancestors, type View } from '../view.js';
import { findProgram, type Jail } from './jail.js';
import { outerFirst } from './layout.js';

const SYSTEM = [
  ...['/bin', '/sbin', '/usr/bin', '/usr/sbin', '/usr/lib', '/usr/libexec', '/usr/share', '/System/Library'],
  ...[
    '/System/Cryptexes',
    '/System/Volumes/Preboot/Cryptexes',
    '/Library/Apple',
    '/Library/Developer/CommandLineTools',
  ],
  ...['/Applications/Xcode.app', '/private/var/db/timezone', '/private/var/db/dyld', '/private/var/select'],
  ...['passwd', 'group', 'hosts', 'protocols', 'services', 'ssl/cert.pem', 'ssl/openssl.cnf'].map(
    (name) => `/private/etc/${name}`,
  ),
  ...['/usr/local', '/opt/homebrew'].flatMap((prefix) =>
    ['bin', 'lib', 'opt', 'share', 'include', 'Cellar'].map((name) => `${prefix}/${name}`),
  ),
];

const BASE = `(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))`;

const NETWORK = `(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))`;

/** Matches these names in a row, in any letter case. */
function anyCase(names: readonly string[]): string {
  return `/${names.join('/').replace(/[a-z.]/g, (sign) => (sign === '.' ? '[.]' : `[${sign}${sign.toUpperCase()}]`))}`;
}

/** A store goes by its name, so the folders that are part of that name cannot be renamed. */
const STORE_RULES = CREDENTIAL_STORES.flatMap((store) => [
  `(deny file-read-data file-read-xattr file-write* (regex #"${anyCase(store)}(/|$)"))`,
  ...store.slice(1).map((_, at) => `(deny file-write-unlink (regex #"${anyCase(store.slice(0, at + 1))}$"))`),
]);

/** The profile and its parameters. A later rule wins. Paths are parameters, so none can be read as part of a rule. */
function profile({ grants, workspace }: View, scratch: string, network: boolean): string[] {
  const paths: string[] = [];
  const filter = (kind: 'subpath' | 'literal', path: string): string => `(${kind} (param "P${paths.push(path) - 1}"))`;
  const places = [
    ...grants.filter(({ mode }) => mode === 'read'),
    ...grants.filter(({ mode }) => mode === 'write'),
    { path: scratch, mode: 'write' },
    ...(workspace ? [{ path: workspace, mode: 'hidden' }] : []),
  ].sort(outerFirst);
  const pins = new Set(places.flatMap(({ path }) => [path, ...ancestors(path)]));
  const rules = [
    BASE,
    ...(network ? [NETWORK] : []),
    `(allow file-read* file-map-executable ${SYSTEM.map((path) => filter('subpath', path)).join(' ')})`,
    ...places.flatMap(({ path, mode }) => [
      `(${mode === 'hidden' ? 'deny' : 'allow'} file-read-data file-read-xattr file-map-executable ${filter('subpath', path)})`,
      `(${mode === 'write' ? 'allow' : 'deny'} file-write* ${filter('subpath', path)})`,
    ]),
    ...[...pins]
      .filter((pin) => grants.some(({ path }) => isWithin(path, pin)))
      .map((pin) => `(deny file-write-unlink ${filter('literal', pin)})`),
    ...STORE_RULES,
  ];
  return [...paths.flatMap((path, at) => ['-D', `P${at}=${path}`]), '-p', rules.join('\n')];
}

export const sandboxExec: Jail = async ({ warden, view, options: { network = false }, path, env }) => {
  const program = await findProgram('sandbox-exec', 'sandbox-exec', view);
  const scratch = await realpath(await mkdtemp(join(tmpdir(), 'rookery-shell-')));
  return {
    argv: [...warden.outside, program, ...profile(view, scratch, network)],
    env: { HOME: scratch, TMPDIR: scratch, PATH: path, ...env },
    dispose: () => rm(scratch, { recursive: true, force: true }),
  };
};
