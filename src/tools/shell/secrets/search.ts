import { realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { LRUCache } from 'lru-cache';
import { isWithin } from '../../../access/paths.js';
import { FolderTree, MAX_FOLDERS } from './folder-tree.js';
import { forSystem, nearestNameable, type RawPath, toRaw } from './raw-path.js';

export interface Search {
  /** Real paths, as is `workspace`. */
  roots: string[];
  workspace: string | undefined;
}

export interface Secret {
  /** A real path. */
  path: string;
  isFolder: boolean;
}

/** A jail has its own of these. */
const KERNEL_FOLDERS = ['/proc', '/dev'];

const trees = new LRUCache<string, FolderTree>({ maxSize: 2 * MAX_FOLDERS });

function locate(suspect: RawPath): Secret[] {
  let real = suspect;
  try {
    real = realpathSync.native(forSystem(suspect), 'latin1');
  } catch (thrown) {
    // Unless its path is too long to follow, it is gone or is a link that leads nowhere.
    if ((thrown as NodeJS.ErrnoException).code !== 'ENAMETOOLONG') return [];
  }
  // A link to a folder above it leads to no store.
  if (isWithin(real, dirname(suspect))) return [];
  const path = nearestNameable(real);
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats ? [{ path, isFolder: stats.isDirectory() }] : [];
}

async function searchRoot(root: string, workspace: string | undefined): Promise<Secret[]> {
  let tree = trees.get(root);
  if (!tree) {
    tree = new FolderTree(toRaw(root), workspace ? [...KERNEL_FOLDERS, toRaw(workspace)] : KERNEL_FOLDERS);
    trees.set(root, tree, { size: 1 });
  }
  const { suspects, folders } = await tree.search();
  // The cache takes a new size only with a new value.
  trees.delete(root);
  trees.set(root, tree, { size: folders });
  if (folders > MAX_FOLDERS) {
    throw new Error(
      `${root} holds over ${MAX_FOLDERS} folders, too many to keep its secrets hidden. Grant a smaller one.`,
    );
  }
  return suspects.flatMap(locate);
}

/** The credential stores under some folders, as they are now. It blocks, so it has a thread of its own. */
export async function searchForSecrets({ roots, workspace }: Search): Promise<Secret[]> {
  return (await Promise.all(roots.map((root) => searchRoot(root, workspace)))).flat();
}
