import { isWithin } from '../../../access/paths.js';
import type { View } from '../view.js';
import { findProgram, type Jail } from './jail.js';
import { type Layout, type Mount, outerFirst } from './layout.js';
import { Layouts } from './layouts.js';
import { type SystemEntry, systemEntries } from './system.js';

/** `/tmp` is held in memory. */
const TMP_BYTES = 2 ** 30;

/** Root would keep its powers unless they were dropped, and in a namespace of its own a command could shed the pins. */
const ISOLATION = '--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent --new-session'.split(
  ' ',
);

function mount({ path, kind }: Mount): string[] {
  if (kind === 'hidden-folder') return ['--tmpfs', path];
  // Devices do not work on such a mount, so opening the file fails, where an empty one could pass for the real thing.
  if (kind === 'hidden-file') return ['--ro-bind', '/dev/null', path];
  return [kind === 'write' ? '--bind' : '--ro-bind', path, path];
}

/**
 * A folder that has a mount on it cannot be renamed, even when another mount covers that one. So the pins go on a first
 * copy of the grants, under the real one, where they do not make moves between folders look like moves between disks.
 */
function pin({ mounts, pins }: Layout): string[] {
  if (pins.size === 0) return [];
  const writable = mounts.filter(({ kind }) => kind === 'write');
  return [...writable.flatMap(mount), ...[...pins].flatMap((path) => ['--tmpfs', path])];
}

/** Lets a grant be reached by the path that the host gave for it. */
function aliases({ grants }: View, shown: string[]): string[] {
  const taken = [...shown];
  return grants
    .map(({ path, written }) => ({ path: written, target: path }))
    .sort(outerFirst)
    .flatMap(({ path, target }) => {
      if (taken.some((other) => isWithin(other, path) || isWithin(path, other))) return [];
      taken.push(path);
      return ['--symlink', target, path];
    });
}

function fileSystem(view: View, layout: Layout, system: SystemEntry[], network: boolean): string[] {
  const mounted = layout.mounts.map(({ path }) => path);
  const sealed = layout.mounts.filter(({ kind }) => kind === 'hidden-folder').map(({ path }) => path);
  return [
    ...system.flatMap(({ path, link }) => (link ? ['--symlink', link, path] : ['--ro-bind-try', path, path])),
    ...['/etc/hosts', ...(network ? ['/etc/resolv.conf'] : [])].flatMap((path) => ['--ro-bind-try', path, path]),
    ...['--perms', '1777', '--size', `${TMP_BYTES}`, '--tmpfs', '/tmp'],
    ...aliases(view, [...mounted, ...system.map(({ path }) => path)]),
    ...pin(layout),
    ...layout.mounts.flatMap(mount),
    ...['--proc', '/proc', '--dev', '/dev'],
    ...(mounted.includes('/') ? sealed : [...sealed, '/']).flatMap((path) => ['--remount-ro', path]),
  ];
}

export const bubblewrap: Jail = async ({ warden, view, options: { network = false }, path, env, holder, signal }) => {
  const program = await findProgram('bubblewrap', 'bwrap', view);
  const system = await systemEntries();
  const layouts = holder.services.get(Layouts);
  const layout = await layouts.acquire(
    view,
    system.map((entry) => entry.path),
    signal,
  );
  const args = [
    ...ISOLATION,
    ...(network ? ['--share-net'] : []),
    ...fileSystem(view, layout, system, network),
    ...['--chdir', view.cwd],
    // These are not in bwrap's own environment, where one such as `LD_PRELOAD` would act outside the jail.
    ...Object.entries({ HOME: '/tmp', PATH: path, ...env }).flatMap((variable) => ['--setenv', ...variable]),
  ];
  return {
    argv: [program, '--args', '3', ...warden.inside],
    env: {},
    briefing: `${args.join('\0')}\0`,
    dispose: () => layouts.release(layout),
  };
};
