import { readdir, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { inMiB } from '../protocol/limits.js';
import { refuseSpecial, resolveInBundle, stampOf } from './files.js';
import { SKILL_LIMITS } from './limits.js';
import { refusal } from './refusal.js';

/** What tools leave in a folder. It is large or secret, and no part of a skill. */
const LITTER = /^(\.git|node_modules|\.venv|__pycache__|\.DS_Store|\.env(\.(?!example$|sample$).+)?)$/i;

export interface BundleFile {
  /** From the bundle's root, with forward slashes. */
  path: string;
  realPath: string;
  stamp: string;
  size: number;
  isExecutable: boolean;
}

export function bytesIn(files: readonly BundleFile[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}

/** Lists the bundle whose real path is `root`, and refuses one that holds what it may not. */
export async function listBundle(root: string): Promise<BundleFile[]> {
  const files: BundleFile[] = [];
  let entries = 0;

  async function visit(folder: string, ancestors: string[]): Promise<void> {
    const names = (await readdir(join(root, folder))).filter((name) => !LITTER.test(name));
    entries += names.length;
    if (entries > SKILL_LIMITS.bundleEntries) {
      throw refusal(root, `holds more than the ${SKILL_LIMITS.bundleEntries} files and folders that a bundle may.`);
    }
    for (const name of names.sort()) {
      const path = posix.join(folder, name);
      const fullPath = join(root, path);
      const realPath = await resolveInBundle(root, fullPath);
      const stats = await stat(realPath);
      if (stats.isDirectory()) {
        if (ancestors.includes(realPath)) throw refusal(fullPath, 'is a symlink to a folder that holds it. Remove it.');
        await visit(path, [...ancestors, realPath]);
      } else {
        refuseSpecial(fullPath, stats);
        files.push({ path, realPath, stamp: stampOf(stats), size: stats.size, isExecutable: (stats.mode & 0o100) > 0 });
      }
    }
  }

  await visit('', [root]);
  const bytes = bytesIn(files);
  if (bytes > SKILL_LIMITS.bundleBytes) {
    throw refusal(root, `holds ${inMiB(bytes)}, and a bundle may hold ${inMiB(SKILL_LIMITS.bundleBytes)}.`);
  }
  return files;
}
