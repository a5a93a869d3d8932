import { homedir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { Equipment, Holder, Service } from '../protocol/builtin.js';
import type { RookeryError } from '../protocol/errors.js';
import { AgentSkills } from './agent-skills.js';
import { catalogOf } from './catalog.js';
import { SKILL_LIMITS } from './limits.js';
import { unreadable } from './refusal.js';
import { type Skill, scanSkillsDir, scanUserFolder } from './scan.js';

/** Under the home folder. The first wins a name. */
const USER_FOLDERS = ['.agents/skills', '.claude/skills'];
const REMEMBERED_INDEXES = 256;

export interface SkillOptions {
  /** Absolute. */
  skillsDir?: string | undefined;
  includeUserSkills?: boolean | undefined;
}

/** What one scan found. Agents that find the same share it. */
export interface SkillIndex {
  /** From `skillsDir`. */
  readonly own: readonly Skill[];
  readonly user: readonly Skill[];
  readonly equipment: Equipment;
}

/** What a runtime's agents share: the indexes, and the cap on file work. */
export class SkillLibrary implements Service {
  /** For scans and copies. */
  readonly limit = pLimit(SKILL_LIMITS.fileJobs);
  /** Apart, so that a running turn does not wait behind a thousand first ones. */
  readonly #limitReads = pLimit(SKILL_LIMITS.fileJobs);
  readonly #agents = new Map<Holder, AgentSkills>();
  readonly #scans = new Map<string, Promise<SkillIndex>>();
  readonly #indexes = new LRUCache<string, SkillIndex>({ max: REMEMBERED_INDEXES });
  readonly #warnings = new Set<string>();

  skillsOf(holder: Holder): AgentSkills {
    const known = this.#agents.get(holder);
    if (known) return known;
    const skills = new AgentSkills(this, holder.homeDir);
    this.#agents.set(holder, skills);
    holder.onRemove(() => {
      this.#agents.delete(holder);
      return skills.stop();
    });
    return skills;
  }

  /** Looks at the folders as they are now. Callers that overlap share one scan. */
  index(options: SkillOptions): Promise<SkillIndex> {
    const key = JSON.stringify([options.skillsDir, Boolean(options.includeUserSkills)]);
    let scan = this.#scans.get(key);
    if (!scan) {
      scan = this.limit(() => this.#scan(key, options)).finally(() => this.#scans.delete(key));
      this.#scans.set(key, scan);
    }
    return scan;
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#agents.values(), (skills) => skills.stop()));
  }

  async #scan(key: string, { skillsDir, includeUserSkills }: SkillOptions): Promise<SkillIndex> {
    const own = skillsDir
      ? await scanSkillsDir(skillsDir).catch((thrown) => Promise.reject(unreadable(skillsDir, thrown)))
      : [];
    const user: Skill[] = [];
    for (const folder of includeUserSkills ? USER_FOLDERS : []) {
      user.push(...(await scanUserFolder(join(homedir(), folder), this.#warnOnce)));
    }

    const last = this.#indexes.get(key);
    if (last && isDeepStrictEqual([last.own, last.user], [own, user])) return last;
    const equipment = catalogOf([...own, ...user], (holder, skill, read) =>
      this.#limitReads(() => read(this.#agents.get(holder)?.copyOf(skill) ?? skill.root)),
    );
    const index = { own, user, equipment };
    this.#indexes.set(key, index);
    return index;
  }

  readonly #warnOnce = ({ message }: RookeryError): void => {
    if (!this.#warnings.has(message))
      process.emitWarning(`A skill of the user's was left out. ${message}`, 'RookeryWarning');
    this.#warnings.add(message);
  };
}
