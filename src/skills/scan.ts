import { readdir, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { isWithin } from '../access/paths.js';
import type { RookeryError } from '../protocol/errors.js';
import { inMiB } from '../protocol/limits.js';
import { type BundleFile, bytesIn, listBundle } from './bundle.js';
import { readText } from './files.js';
import { type Heading, parseHeading } from './front-matter.js';
import { SKILL_LIMITS } from './limits.js';
import { refusal, unreadable } from './refusal.js';
import { findBundles, type Place } from './search.js';

export interface Skill extends Place, Heading {
  files: BundleFile[];
}

async function loadSkill(place: Place): Promise<Skill> {
  const files = await listBundle(place.root);
  const file = join(place.root, place.skillFile);
  return { ...place, ...parseHeading(file, await readText(place.root, file)), files };
}

/** The skills of an agent's `skillsDir`. Any fault in it is an error. */
export async function scanSkillsDir(skillsDir: string): Promise<Skill[]> {
  const top = await realpath(skillsDir);
  const places = await findBundles(top);
  if (places.length === 0 && (await readdir(top)).some((name) => !name.startsWith('.'))) {
    throw refusal(skillsDir, 'holds no skill. Each is a folder with a SKILL.md in it.');
  }

  const skills = new Map<string, Skill>();
  let bytes = 0;
  for (const place of places) {
    if (!isWithin(top, place.root)) {
      throw refusal(
        join(top, place.folder),
        "is reached by a symlink that leaves 'skillsDir'. Put a copy in its place.",
      );
    }
    const skill = await loadSkill(place);
    const twin = skills.get(skill.name);
    if (twin) throw refusal(skill.root, `and ${twin.root} are both named '${skill.name}'. Rename one.`);
    skills.set(skill.name, skill);
    bytes += bytesIn(skill.files);
    if (bytes > SKILL_LIMITS.totalBytes)
      throw refusal(top, `holds over ${inMiB(SKILL_LIMITS.totalBytes)} of skills. Split it.`);
  }
  return [...skills.values()];
}

/** The skills in one of the user's folders. Other programs fill it, often with links, so a fault costs only that skill. */
export async function scanUserFolder(folder: string, skip: (fault: RookeryError) => void): Promise<Skill[]> {
  const skills: Skill[] = [];
  try {
    for (const place of await findBundles(await realpath(folder))) {
      await loadSkill(place).then(
        (skill) => skills.push(skill),
        (thrown) => skip(unreadable(place.root, thrown)),
      );
    }
  } catch (thrown) {
    if ((thrown as NodeJS.ErrnoException).code !== 'ENOENT') skip(unreadable(folder, thrown));
  }
  return skills;
}
