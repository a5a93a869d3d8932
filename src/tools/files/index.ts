import type { BuiltinTool } from '../../protocol/builtin.js';
import type { JsonSchema } from '../../protocol/model.js';
import { changeFile } from './change.js';
import { FileThreads } from './file-threads.js';
import {
  DEFAULT_LINES,
  type EditInput,
  type GlobInput,
  type GrepInput,
  type ListInput,
  type ReadInput,
  type WriteInput,
} from './inputs.js';
import { ripgrep } from './ripgrep.js';

const SEARCH_TIMEOUT_MS = 60_000;

function inputOf<Input>(required: (keyof Input)[], properties: Record<keyof Input, JsonSchema>): JsonSchema {
  return { type: 'object', properties, required, additionalProperties: false };
}

const text = (description: string) => ({ type: 'string', maxLength: 4096, description });
const flag = (description: string) => ({ type: 'boolean', description });
const count = (minimum: number, description: string) => ({ type: 'integer', minimum, description });

const file = text('Absolute, or relative to the working folder');
const folder = text('Default: the working folder');
const skip = count(0, 'How many results to pass over');
const includeIgnored = flag('Include what .gitignore leaves out');

const readFile: BuiltinTool<ReadInput> = {
  name: 'read_file',
  description: 'Read a text file. A long one comes in parts, each ending with a note of how to get the next.',
  input: inputOf<ReadInput>(['path'], {
    path: file,
    offset: count(1, 'The first line to read, from 1'),
    limit: count(1, `How many lines. Default: ${DEFAULT_LINES}`),
    startByte: count(0, 'Count lines from this byte, for very long lines or files'),
  }),
  effect: 'read',
  execute: (input, { holder, scope, signal }) =>
    holder.services.get(FileThreads).run('readFile', { scope, input }, signal),
};

const writeFile: BuiltinTool<WriteInput> = {
  name: 'write_file',
  description: 'Create a file, with any missing folders, or replace all that is in one.',
  input: inputOf<WriteInput>(['path', 'content'], { path: file, content: { type: 'string' } }),
  effect: 'write',
  execute: (input, call) => changeFile('writeFile', input, call),
};

const editFile: BuiltinTool<EditInput> = {
  name: 'edit_file',
  description: "Replace one piece of text in a file. The file's line ends are kept.",
  input: inputOf<EditInput>(['path', 'oldText', 'newText'], {
    path: file,
    oldText: { type: 'string', description: 'The exact text, with enough around it to occur only once' },
    newText: { type: 'string' },
    replaceAll: flag('Replace every occurrence'),
  }),
  effect: 'write',
  execute: (input, call) => changeFile('editFile', input, call),
};

const listDir: BuiltinTool<ListInput> = {
  name: 'list_dir',
  description: "List a folder. A folder's name ends in /, and a symlink's in @.",
  input: inputOf<ListInput>([], { path: folder, skip }),
  effect: 'read',
  execute: (input, { holder, scope, signal }) =>
    holder.services.get(FileThreads).run('listDir', { scope, input }, signal),
};

const glob: BuiltinTool<GlobInput> = {
  name: 'glob',
  description: 'Find files by path.',
  input: inputOf<GlobInput>(['pattern'], {
    pattern: { ...text('Such as src/**/*.{ts,tsx}'), minLength: 1 },
    path: folder,
    includeIgnored,
    skip,
  }),
  effect: 'read',
  timeoutMs: SEARCH_TIMEOUT_MS,
  async execute(input, call) {
    const { holder, scope, signal } = call;
    const threads = holder.services.get(FileThreads);
    const search = await threads.run('planGlob', { scope, input }, signal);
    const output = await ripgrep(search.command, call);
    return threads.run('reportGlob', { scope, input, search, output }, signal);
  },
};

const grep: BuiltinTool<GrepInput> = {
  name: 'grep',
  description: 'Search the lines of text files. Each result is path:line:text.',
  input: inputOf<GrepInput>(['pattern'], {
    pattern: text("A regular expression, in ripgrep's syntax"),
    path: text('A folder or a file. Default: the working folder'),
    glob: text('Only these files, such as *.ts or src/**/*.ts'),
    literal: flag('The pattern is plain text'),
    ignoreCase: { type: 'boolean' },
    context: { ...count(0, 'Lines to show around each match'), maximum: 50 },
    filesOnly: flag('Give only the paths'),
    includeIgnored,
    skip,
  }),
  effect: 'read',
  timeoutMs: SEARCH_TIMEOUT_MS,
  async execute(input, call) {
    const { holder, scope, signal } = call;
    const threads = holder.services.get(FileThreads);
    const search = await threads.run('planGrep', { scope, input }, signal);
    const output = await ripgrep(search.command, call);
    return threads.run('reportGrep', { scope, input, search, output }, signal);
  },
};

export const FILE_TOOLS: BuiltinTool[] = [readFile, writeFile, editFile, listDir, glob, grep];
