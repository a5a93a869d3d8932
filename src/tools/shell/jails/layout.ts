import { dirname } from 'node:path';
import { isWithin } from '../../../access/paths.js';
import type { Secret } from '../secrets/search.js';
import { ancestors, type View } from '../view.js';

/** Each costs a mount, and a jail takes only so many arguments. */
const MAX_MOUNTS = 1500;

export interface Mount {
  path: string;
  kind: 'read' | 'write' | 'hidden-folder' | 'hidden-file';
}

/** What a jail that is made of mounts shows of the host's files. */
export class Layout {
  readonly #kinds = new Map<string, Mount['kind']>();
  /** Outer ones first. */
  readonly mounts: Mount[];
  /**
   * The writable folders above a mount, inner ones first. A jail must keep them from being renamed: the next command
   * would not know the workspace, or `.docker/config.json`, by its new name.
   */
  readonly pins: ReadonlySet<string>;

  /** `system` is what the jail shows besides the grants. */
  constructor({ grants, workspace }: View, secrets: Secret[], system: readonly string[]) {
    const kinds = this.#kinds;
    for (const { path, mode } of grants) if (kinds.get(path) !== 'write') kinds.set(path, mode);
    const hidden = workspace ? [...secrets, { path: workspace, isFolder: true }] : secrets;
    for (const { path, isFolder } of hidden.toSorted(outerFirst)) {
      const around = this.#kindAt(path);
      const isShown = around ? !around.startsWith('hidden') : system.some((folder) => isWithin(folder, path));
      if (isShown) kinds.set(path, isFolder ? 'hidden-folder' : 'hidden-file');
    }
    this.mounts = [...kinds].map(([path, kind]) => ({ path, kind })).sort(outerFirst);
    const above = [...new Set([...kinds.keys()].flatMap(ancestors))];
    this.pins = new Set(above.filter((path) => this.#canMove(path)).sort((a, b) => b.length - a.length));
    if (this.mounts.length + this.pins.size > MAX_MOUNTS) {
      throw new Error(`The granted folders hold ${secrets.length} credential stores, too many to hide. Grant fewer.`);
    }
  }

  /** Whether a command that runs in this layout could move something that the other one counts on. */
  canUnsettle(other: Layout): boolean {
    const hidden = other.mounts.filter(({ kind }) => kind.startsWith('hidden')).map(({ path }) => path);
    return [...hidden, ...other.pins].some((path) => this.#canMove(path) && !this.pins.has(path));
  }

  #canMove(path: string): boolean {
    return !this.#kinds.has(path) && this.#kindAt(dirname(path)) === 'write';
  }

  #kindAt(path: string): Mount['kind'] | undefined {
    const nearest = [path, ...ancestors(path)].find((step) => this.#kinds.has(step));
    return nearest === undefined ? undefined : this.#kinds.get(nearest);
  }
}

export function outerFirst(a: { path: string }, b: { path: string }): number {
  return a.path.length - b.path.length;
}
