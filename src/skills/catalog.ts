import { join, posix } from 'node:path';
import type { BuiltinTool, Equipment, Holder } from '../protocol/builtin.js';
import { messageOf } from '../protocol/errors.js';
import { readText } from './files.js';
import { splitSkillFile } from './front-matter.js';
import { SKILL_LIMITS } from './limits.js';
import type { Skill } from './scan.js';

interface ReadSkillInput {
  name: string;
  path?: string;
  offset?: number;
}

/** Calls `read` with the real path of the bundle that this agent should read. */
export type OpenBundle = (holder: Holder, skill: Skill, read: (root: string) => Promise<string>) => Promise<string>;

const INTRODUCTION =
  'You have these skills, one on each line. When a task fits a description, call read_skill with that name first, and follow its instructions.';

const INPUT = {
  type: 'object',
  properties: {
    name: { type: 'string' },
    path: { type: 'string', description: "One of the skill's files, to read in place of its instructions." },
    offset: { type: 'integer', minimum: 0, description: 'Where to go on from, when a result was cut.' },
  },
  required: ['name'],
};

/** What a turn gets for these skills. The first with a name wins it. */
export function catalogOf(skills: readonly Skill[], openBundle: OpenBundle): Equipment {
  const byName = new Map<string, Skill>();
  for (const skill of skills) if (!skill.isHidden && !byName.has(skill.name)) byName.set(skill.name, skill);
  if (byName.size === 0) return { tools: [] };

  const readSkill: BuiltinTool<ReadSkillInput> = {
    name: 'read_skill',
    description: "Loads a skill's instructions and lists its other files, or reads one of those files.",
    input: INPUT,
    effect: 'read',
    async execute({ name, path, offset }, { holder }) {
      const skill = byName.get(name.normalize());
      if (!skill) throw new Error(`there is no such skill. The skills are: ${[...byName.keys()].join(', ')}.`);
      const text = await openBundle(holder, skill, (root) =>
        (path ? readFile(root, skill, path) : readInstructions(root, skill)).catch((thrown) => {
          // The model is not told where the host keeps things.
          throw new Error(messageOf(thrown).replaceAll(root, skill.name));
        }),
      );
      return pageOf(text, offset ?? 0);
    },
  };
  return { tools: [readSkill], prompt: [INTRODUCTION, ...Array.from(byName.values(), lineOf)].join('\n') };
}

/** JSON on one line, with no `<`, can end neither the list nor a tag or chat template around it. */
function lineOf({ name, description }: Skill): string {
  return JSON.stringify({ name, description }).replaceAll('<', '\\u003c');
}

async function readInstructions(root: string, { skillFile, files }: Skill): Promise<string> {
  const file = join(root, skillFile);
  const instructions = splitSkillFile(file, await readText(root, file)).instructions || 'It has no instructions.';
  const others = files.map(({ path }) => path).filter((path) => path !== skillFile);
  if (others.length === 0) return instructions;
  return `${instructions}\n\n[The skill's other files, which read_skill reads by 'path': ${JSON.stringify(others)}]`;
}

/** The model's path only picks from the bundle's list, and never reaches the file system. */
async function readFile(root: string, { files }: Skill, asked: string): Promise<string> {
  const wanted = posix.normalize(asked.replaceAll('\\', '/')).normalize();
  const file = files.find(({ path }) => path.normalize() === wanted);
  if (!file) throw new Error("the skill has no such file. Call read_skill with no 'path' for a list of its files.");
  return (await readText(root, join(root, file.path))) || 'The file is empty.';
}

function pageOf(text: string, offset: number): string {
  if (offset >= text.length) throw new Error(`'offset' is past the end, which is at ${text.length}.`);
  let end = offset + SKILL_LIMITS.pageSize;
  if (end >= text.length) return text.slice(offset).toWellFormed();
  if ((text.codePointAt(end - 1) as number) > 0xffff) end--;
  const note = `[${text.length - end} more characters. Call read_skill again with offset ${end}.]`;
  return `${text.slice(offset, end).toWellFormed()}\n${note}`;
}
