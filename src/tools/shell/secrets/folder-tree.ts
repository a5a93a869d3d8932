import { accessSync, constants, type Dirent, lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { CREDENTIAL_STORES, isCredentialPath } from '../../../access/credentials.js';
import { WORKSPACE_FILES } from '../../../access/reach.js';
import { forSystem, type RawPath } from './raw-path.js';

export const MAX_FOLDERS = 500_000;
/** A folder can change again within one tick of its file system's clock, and keep its time. FAT has the longest tick. */
const CLOCK_TICK_MS = 2000;
/** After this many folders, the walks of other trees get a turn. */
const SLICE = 2000;

/** For each name in a store's path, the names that follow it there. */
const SEQUELS = new Map<string, string[][]>();
for (const store of CREDENTIAL_STORES) {
  store.forEach((name, at) => void SEQUELS.set(name, [...(SEQUELS.get(name) ?? []), store.slice(at + 1)]));
}

interface Folder {
  readonly path: RawPath;
  inode: number;
  /** The change time for which the rest holds, or NaN. */
  changedAt: number;
  children: Folder[];
  suspects: RawPath[];
}

export interface Findings {
  /** Paths that must be hidden if they exist. They may be links, or lead through one. */
  suspects: RawPath[];
  folders: number;
}

function unread(path: RawPath): Folder {
  return { path, inode: 0, changedAt: Number.NaN, children: [], suspects: [] };
}

/** The stores that an entry is, or as a link may lead to. */
function storesAt(path: RawPath, entry: Dirent): RawPath[] {
  return (SEQUELS.get(entry.name.toLowerCase()) ?? [])
    .filter((sequel) => sequel.length === 0 || entry.isSymbolicLink())
    .map((sequel) => join(path, ...sequel))
    .filter(isCredentialPath);
}

/**
 * Finds the credential stores and workspaces under a folder. Any entry that is added, removed or renamed moves its
 * folder's change time, which no program can set back. So a later walk costs one `lstat` a folder, and nothing a file.
 */
export class FolderTree {
  readonly #root: Folder;
  readonly #skipped: ReadonlySet<RawPath>;
  #last: Promise<unknown> = Promise.resolve();
  #next: Promise<Findings> | undefined;

  constructor(root: RawPath, skipped: RawPath[]) {
    this.#root = unread(root);
    this.#skipped = new Set(skipped);
  }

  /** The findings of a walk that starts after this call. Callers who wait together share one. */
  search(): Promise<Findings> {
    if (!this.#next) {
      this.#next = this.#last.then(() => {
        this.#next = undefined;
        return this.#walk();
      });
      this.#last = this.#next.catch(() => {});
    }
    return this.#next;
  }

  async #walk(): Promise<Findings> {
    const findings: Findings = { suspects: [], folders: 0 };
    const settledBefore = Date.now() - CLOCK_TICK_MS;
    const stack = [this.#root];
    for (let folder = stack.pop(); folder; folder = stack.pop()) {
      if (++findings.folders > MAX_FOLDERS) break;
      if (findings.folders % SLICE === 0) await setImmediate();
      try {
        this.#refresh(folder, settledBefore);
      } catch {
        // What cannot be searched could hold anything, and its owner can unlock it from inside the jail.
        findings.suspects.push(folder.path);
        continue;
      }
      for (const path of folder.suspects) findings.suspects.push(path);
      for (const child of folder.children) stack.push(child);
    }
    return findings;
  }

  #refresh(folder: Folder, settledBefore: number): void {
    const name = forSystem(folder.path);
    const stats = lstatSync(name, { throwIfNoEntry: false });
    if (!stats?.isDirectory()) {
      Object.assign(folder, unread(folder.path));
      return;
    }
    if (stats.ctimeMs === folder.changedAt && stats.ino === folder.inode) return;

    accessSync(name, constants.X_OK);
    const known = new Map(folder.children.map((child) => [child.path, child]));
    const entries = readdirSync(name, { encoding: 'latin1', withFileTypes: true });
    folder.children = [];
    const isWorkspace = WORKSPACE_FILES.every((file) => entries.some((entry) => entry.name === file));
    folder.suspects = isWorkspace ? [folder.path] : [];
    for (const entry of isWorkspace ? [] : entries) {
      if (!entry.isDirectory() && !SEQUELS.has(entry.name.toLowerCase())) continue;
      const path = join(folder.path, entry.name);
      const stores = storesAt(path, entry);
      if (stores.length > 0) folder.suspects.push(...stores);
      else if (entry.isDirectory() && !this.#skipped.has(path)) folder.children.push(known.get(path) ?? unread(path));
    }
    folder.inode = stats.ino;
    folder.changedAt = stats.ctimeMs < settledBefore ? stats.ctimeMs : Number.NaN;
  }
}
