import type { Equipment, Holder } from '../protocol/builtin.js';
import { SkillLibrary, type SkillOptions } from './library.js';

/** The list of an agent's skills, and `read_skill`. The first call for an agent makes its copy of `skillsDir`. */
export async function equipSkills(options: SkillOptions, holder: Holder, signal: AbortSignal): Promise<Equipment> {
  signal.throwIfAborted();
  return holder.services.get(SkillLibrary).skillsOf(holder).equip(options);
}
