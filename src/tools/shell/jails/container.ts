import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { inherit, trustedPath } from '../environment.js';
import { findProgram, type Jail } from './jail.js';
import { type Layout, type Mount, outerFirst } from './layout.js';
import { Layouts } from './layouts.js';

type Engine = 'docker' | 'podman';

const REMOVAL_TIMEOUT_MS = 30_000;

/** What the engine's client needs to find its engine. The command gets none of it. */
const CLIENT_VARIABLES = [
  ...['HOME', 'USER', 'TMPDIR', 'XDG_RUNTIME_DIR', 'XDG_CONFIG_HOME', 'XDG_DATA_HOME', 'DBUS_SESSION_BUS_ADDRESS'],
  ...['DOCKER_HOST', 'DOCKER_CONTEXT', 'DOCKER_CONFIG', 'DOCKER_CERT_PATH', 'DOCKER_TLS_VERIFY'],
  ...['CONTAINER_HOST', 'CONTAINER_CONNECTION', 'CONTAINERS_CONF', 'CONTAINERS_STORAGE_CONF'],
];

const ISOLATION = [
  ...['--rm', '--interactive', '--pull=never', '--log-driver=none'],
  ...['--read-only', '--tmpfs=/tmp:exec,mode=1777,size=1g', '--cap-drop=ALL', '--security-opt=no-new-privileges'],
];

/** A client copies these into its containers from its own settings, and they may hold a password. */
const NO_PROXIES = ['http', 'https', 'ftp', 'all'].flatMap((scheme) => [
  `--env=${scheme}_proxy=`,
  `--env=${scheme.toUpperCase()}_PROXY=`,
]);

/** The option is a line of CSV, so a comma or a quote in a path stays part of the path. */
function mountOption(...fields: string[]): string {
  return `--mount=${fields.map((field) => `"${field.replaceAll('"', '""')}"`).join(',')}`;
}

function mount({ path, kind }: Mount, engine: Engine): string {
  const target = `target=${path}`;
  if (kind === 'write') return mountOption('type=bind', `source=${path}`, target);
  if (kind === 'hidden-folder') {
    // Podman would fill it with a copy of what it covers.
    return mountOption('type=tmpfs', target, 'tmpfs-mode=0555', ...(engine === 'podman' ? ['notmpcopyup'] : []));
  }
  return mountOption('type=bind', `source=${kind === 'read' ? path : '/dev/null'}`, target, 'readonly');
}

function mountOptions({ mounts, pins }: Layout, engine: Engine): string[] {
  const pinned = [...pins].map((path): Mount => ({ path, kind: 'write' }));
  return [...mounts, ...pinned].sort(outerFirst).map((each) => mount(each, engine));
}

/** Files that a command makes belong to the host's user. */
function userOption(engine: Engine): string[] {
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  return engine === 'podman' && uid !== 0 ? ['--userns=keep-id'] : [`--user=${uid}:${gid}`];
}

export function container(engine: Engine): Jail {
  return async ({ warden, view, options: { image, network }, env, holder, signal }) => {
    const program = await findProgram(engine, engine, view);
    const clientEnv = { ...inherit(...CLIENT_VARIABLES), PATH: (await trustedPath(view.grants)).join(':') };
    const layouts = holder.services.get(Layouts);
    const layout = await layouts.acquire(view, [], signal);
    const name = `rookery-${randomUUID()}`;
    return {
      argv: [
        program,
        'run',
        `--name=${name}`,
        ...ISOLATION,
        ...userOption(engine),
        ...(network ? [] : ['--network=none']),
        ...mountOptions(layout, engine),
        `--workdir=${view.cwd}`,
        ...NO_PROXIES,
        ...Object.entries({ HOME: '/tmp', ...env }).map(([variable, value]) => `--env=${variable}=${value}`),
        `--entrypoint=${warden.inside[0]}`,
        `${image}`,
        ...warden.inside.slice(1),
      ],
      env: clientEnv,
      async dispose(wasKilled) {
        try {
          if (wasKilled)
            await promisify(execFile)(program, ['kill', name], { env: clientEnv, timeout: REMOVAL_TIMEOUT_MS });
        } catch {
          // It has gone already, or never started.
        } finally {
          layouts.release(layout);
        }
      },
    };
  };
}
