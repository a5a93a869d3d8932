import { mkdir, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isWithin } from '../access/paths.js';
import { readChecked, stampOf } from './files.js';
import { refusal } from './refusal.js';
import type { Skill } from './scan.js';

/** A file is no longer the one that was scanned, so it has not been checked. */
export class SourceChanged extends Error {}

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true });

async function writeSkills(skills: readonly Skill[], folder: string, signal: AbortSignal): Promise<void> {
  await mkdir(folder);
  const made = new Set<string>();
  for (const skill of skills) {
    for (const { path, realPath, stamp, isExecutable } of skill.files) {
      signal.throwIfAborted();
      const bytes = await readChecked(realPath, (stats) => {
        if (stampOf(stats) !== stamp) throw new Error('it is not the file that was checked');
      }).catch((cause) => {
        throw new SourceChanged(`${realPath} changed while it was being copied: ${cause.message}`, { cause });
      });
      const target = join(folder, skill.folder, path);
      if (!made.has(dirname(target))) await mkdir(dirname(target), { recursive: true });
      made.add(dirname(target));
      await writeFile(target, bytes, { mode: isExecutable ? 0o700 : 0o600 });
    }
  }
}

/** Makes `<homeDir>/skills` a copy of these skills, and resolves to its real path. It never holds part of a copy. */
export async function copySkills(skills: readonly Skill[], homeDir: string, signal: AbortSignal): Promise<string> {
  await mkdir(homeDir, { recursive: true, mode: 0o700 });
  const target = join(await realpath(homeDir), 'skills');
  for (const { root } of skills) {
    if (isWithin(root, target)) throw refusal(root, 'is a bundle that holds the workspace. Move one of them.');
    if (isWithin(target, root)) throw refusal(root, "is where the agent's copy goes. Keep 'skillsDir' elsewhere.");
  }

  // The name is fixed, so that the next copy clears what a killed process left.
  const staging = `${target}.partial`;
  await remove(staging);
  await mkdir(staging);
  try {
    await writeSkills(skills, join(staging, 'new'), signal);
    await rename(target, join(staging, 'old')).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    await rename(join(staging, 'new'), target);
  } finally {
    await remove(staging);
  }
  return target;
}
