import { readdir, realpath } from 'node:fs/promises';
import { basename, join, relative } from 'node:path';
import { refuseCredentials } from './files.js';
import { SKILL_LIMITS } from './limits.js';
import { refusal } from './refusal.js';

/** Notepad adds `.txt`. */
const SKILL_FILE = /^skill\.md(\.txt)?$/i;
const NOT_SEARCHED = /^(\.|node_modules$|__MACOSX$)/;
/** A link to a file, or to nothing. */
const NOT_A_FOLDER = ['ENOTDIR', 'ENOENT', 'ELOOP'];

export interface Place {
  /** The bundle's real path. */
  root: string;
  /** Its path in the folder of skills, and so in a copy. */
  folder: string;
  /** `SKILL.md`, as it is spelled there. */
  skillFile: string;
}

/** Finds the bundles in the folder whose real path is `top`. It may be one itself. */
export async function findBundles(top: string): Promise<Place[]> {
  const places: Place[] = [];
  let searched = 0;

  async function search(path: string, depth: number): Promise<void> {
    const entries = await readdir(path, { withFileTypes: true }).catch((error: NodeJS.ErrnoException) => {
      if (depth === 0 || !NOT_A_FOLDER.includes(error.code ?? '')) throw error;
      return [];
    });
    // Capitals sort first, so `SKILL.md` wins.
    entries.sort((a, b) => (a.name < b.name ? -1 : 1));
    const skillFile = entries.find(({ name }) => SKILL_FILE.test(name))?.name;
    if (skillFile) {
      const root = await realpath(path);
      refuseCredentials(path, root);
      if (places.some((place) => place.root === root)) return;
      places.push({ root, folder: relative(top, path) || basename(top), skillFile });
      if (places.length > SKILL_LIMITS.skills)
        throw refusal(top, `holds over ${SKILL_LIMITS.skills} skills. Split it.`);
    } else if (depth < SKILL_LIMITS.searchDepth) {
      for (const entry of entries) {
        if (entry.isFile() || NOT_SEARCHED.test(entry.name)) continue;
        if (++searched > SKILL_LIMITS.searchedFolders) {
          throw refusal(
            top,
            `has over ${SKILL_LIMITS.searchedFolders} folders to search. Name the one with the skills.`,
          );
        }
        await search(join(path, entry.name), depth + 1);
      }
    }
  }

  await search(top, 0);
  return places;
}
