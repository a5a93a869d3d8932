import { join } from 'node:path';
import type { Equipment } from '../protocol/builtin.js';
import { asRookeryError } from '../protocol/errors.js';
import { copySkills, SourceChanged } from './copy.js';
import type { SkillLibrary, SkillOptions } from './library.js';
import type { Skill } from './scan.js';

/** A source that is edited while it is being copied is scanned again. */
const COPY_ATTEMPTS = 3;

/** One agent's hold on its skills. Its turns share one set-up, which goes on if any of them is cancelled. */
export class AgentSkills {
  readonly #library: SkillLibrary;
  readonly #homeDir: string | undefined;
  #latest: (SkillOptions & { equipment: Promise<Equipment> }) | undefined;
  #copy: { skills: readonly Skill[]; folder: string } | undefined;
  #copying: { controller: AbortController; done: Promise<unknown> } | undefined;
  #isStopped = false;

  constructor(library: SkillLibrary, homeDir: string | undefined) {
    this.#library = library;
    this.#homeDir = homeDir;
  }

  /** Touches no file while the options stay the same. After a failure, the next turn tries again. */
  equip({ skillsDir, includeUserSkills }: SkillOptions): Promise<Equipment> {
    const last = this.#latest;
    if (last && last.skillsDir === skillsDir && last.includeUserSkills === includeUserSkills) return last.equipment;

    const equipment = Promise.allSettled([last?.equipment]).then(() => this.#setUp({ skillsDir, includeUserSkills }));
    this.#latest = { skillsDir, includeUserSkills, equipment };
    equipment.catch(() => {
      if (this.#latest?.equipment === equipment) this.#latest = undefined;
    });
    return equipment;
  }

  /** There is none of a user's skill, in a stateless workspace, or for a turn that outlasts an update. */
  copyOf(skill: Skill): string | undefined {
    return this.#copy?.skills.includes(skill) ? join(this.#copy.folder, skill.folder) : undefined;
  }

  /** Once this resolves, nothing more is written to the agent's home. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#copying?.controller.abort();
    await Promise.allSettled([this.#copying?.done]);
  }

  async #setUp(options: SkillOptions): Promise<Equipment> {
    const homeDir = this.#homeDir;
    for (let attempt = 1; ; attempt++) {
      const { own, equipment } = await this.#library.index(options);
      try {
        if (homeDir && options.skillsDir) await this.#library.limit(() => this.#replaceCopy(own, homeDir));
        return equipment;
      } catch (thrown) {
        if (thrown instanceof SourceChanged && attempt < COPY_ATTEMPTS) continue;
        throw asRookeryError(thrown, 'STORE_FAILED', `The skills in ${options.skillsDir} could not be copied`);
      }
    }
  }

  async #replaceCopy(skills: readonly Skill[], homeDir: string): Promise<void> {
    if (this.#isStopped) return;
    const controller = new AbortController();
    const done = copySkills(skills, homeDir, controller.signal);
    this.#copy = undefined;
    this.#copying = { controller, done };
    try {
      this.#copy = { skills, folder: await done };
    } finally {
      this.#copying = undefined;
    }
  }
}
