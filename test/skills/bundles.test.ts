import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, readdirSync, rmSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { Workspace } from 'rookery';
import { MemoryStore } from 'rookery/testing';
import { expect, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';
import { folderOf, namesOf, read, skillFile, startAgent } from './support.js';

/** A bundle `pdf`, with a sibling that shares its prefix. */
function pdfSkill(files = {}) {
  const skillsDir = folderOf({ 'pdf/SKILL.md': skillFile('pdf'), 'pdf-private/key': 'SECRET' });
  return { skillsDir, bundle: folderOf(files, join(skillsDir, 'pdf')) };
}

const link = (target, name) => (bundle) => symlinkSync(target, join(bundle, name));
const sized = (name, mib) => (bundle) => truncateSync(join(folderOf({ [name]: '' }, bundle), name), mib * 2 ** 20);
const many = (count, entry) => Object.fromEntries(Array.from({ length: count }, (_, n) => entry(n)));

test.each([
  ['a link to a file outside it', link('../pdf-private/key', 'x'), /pdf\/x is a symlink that leaves its bundle/],
  ['a link to a folder outside it', link('..', 'x'), /pdf\/x is a symlink that leaves its bundle/],
  ['a dangling link', link('../nothing', 'x'), /pdf\/x .*leads nowhere/],
  ['a link to itself', link('x', 'x'), /pdf\/x .*leads nowhere/],
  ['a link to its own root', link('.', 'x'), /pdf\/x is a symlink to a folder that holds it/],
  ['a credential store', (bundle) => folderOf({ 'a/.SSH/id': 'k' }, bundle), /\.SSH is in a credential store/],
  ['a FIFO', (bundle) => execFileSync('mkfifo', [join(bundle, 'x')]), /pdf\/x is not a plain file/],
  ['too many bytes', sized('x', 33), /may hold 32 MiB/],
  ['too long a SKILL.md', sized('SKILL.md', 5), /at most 4 MiB/],
  [
    'too many files',
    (bundle) =>
      folderOf(
        many(2000, (n) => [n, '']),
        bundle,
      ),
    /2000 files/,
  ],
  ["another's name", (bundle) => folderOf({ '../twin/SKILL.md': skillFile('pdf') }, bundle), /both named 'pdf'/],
])('refuses a bundle with %s, and copies nothing', async (_, spoil, cause) => {
  const { skillsDir, bundle } = pdfSkill();
  spoil(bundle);
  const { agent, mock } = await startAgent({ skillsDir });
  expect(await failure(agent.run('Hi.'))).toMatchObject({
    code: 'INVALID_SKILL',
    message: expect.stringMatching(cause),
  });
  expect(existsSync(join(agent.homeDir, 'skills'))).toBe(false);
  expect(mock.requests).toEqual([]);
});

test.each([
  ['is missing', () => join(tempFolder(), 'gone'), /gone cannot be read: ENOENT/],
  ['is a file', () => join(pdfSkill().bundle, 'SKILL.md'), /cannot be read: ENOTDIR/],
  ['has files and no skill', () => folderOf({ 'pdf/README.md': '' }), /holds no skill/],
  ['is in a credential store', () => join(folderOf({ '.aws/SKILL.md': skillFile('a') }), '.aws'), /credential store/],
  ['has too many skills', () => folderOf(many(501, (n) => [`${n}/SKILL.md`, ''])), /over 500 skills/],
  ['has too many folders', () => folderOf(many(2001, (n) => [`${n}/x`, ''])), /over 2000 folders/],
  [
    'links to a bundle elsewhere',
    () => {
      const skillsDir = tempFolder();
      symlinkSync(pdfSkill().bundle, join(skillsDir, 'pdf'));
      return skillsDir;
    },
    /symlink that leaves 'skillsDir'/,
  ],
])('refuses a skillsDir that %s', async (_, make, cause) => {
  const { agent } = await startAgent({ skillsDir: make() });
  expect(await failure(agent.run('Hi.'))).toMatchObject({
    code: 'INVALID_SKILL',
    message: expect.stringMatching(cause),
  });
});

test('refuses a bundle that holds the workspace', async () => {
  const { bundle } = pdfSkill();
  const { agent } = await startAgent({ skillsDir: bundle }, { workspace: Workspace.dir(join(bundle, 'state')) });
  expect((await failure(agent.run('Hi.'))).message).toContain('holds the workspace');
});

test("refuses a skillsDir that the agent's copy would replace, and leaves it whole", async () => {
  const { agent } = await startAgent({});
  const skillsDir = folderOf({ 'pdf/SKILL.md': skillFile('pdf'), 'notes.txt': '' }, join(agent.homeDir, 'skills'));
  agent.update({ skillsDir });
  expect((await failure(agent.run('Hi.'))).message).toContain("where the agent's copy goes");
  expect(readdirSync(skillsDir)).toEqual(['notes.txt', 'pdf']);
});

test('copies links within a bundle as plain files, and leaves out what tools left there', async () => {
  const { skillsDir, bundle } = pdfSkill({ 'docs/a.md': 'A', '.git/config': 'x', '.env': 'x', '.env.example': '' });
  link('docs/a.md', 'b.md')(bundle);
  link('docs', 'more')(bundle);
  const { agent } = await startAgent({ skillsDir });
  expect(await read(agent, { name: 'pdf' })).toContain('[".env.example","b.md","docs/a.md","more/a.md"]');
  expect(await read(agent, { name: 'pdf', path: 'more/a.md' })).toBe('A');
  const copy = join(agent.homeDir, 'skills/pdf');
  expect(readdirSync(copy)).toEqual(['.env.example', 'SKILL.md', 'b.md', 'docs', 'more']);
  expect(lstatSync(join(copy, 'b.md')).isFile()).toBe(true);
});

test('finds bundles in groups, behind a linked skillsDir, and not in hidden folders', async () => {
  const real = folderOf({ 'office/docs/pdf/SKILL.md': skillFile('pdf'), '.old/x/SKILL.md': skillFile('x') });
  const skillsDir = join(tempFolder(), 'link');
  symlinkSync(real, skillsDir);
  expect(await namesOf((await startAgent({ skillsDir })).agent)).toEqual(['pdf']);
});

test('read_skill reads only the files on the list', async () => {
  const { skillsDir } = pdfSkill({ 'docs/a.md': 'A', '.env': 'SECRET' });
  const { agent } = await startAgent({ skillsDir });
  for (const path of ['./docs/a.md', 'docs\\a.md']) expect(await read(agent, { name: 'pdf', path })).toBe('A');
  for (const path of ['../pdf-private/key', join(skillsDir, 'pdf-private/key'), '.env', 'docs', 'a\0']) {
    expect(await read(agent, { name: 'pdf', path })).toContain('no such file');
  }
  expect(await read(agent, { name: '../pdf-private' })).toContain('The skills are: pdf.');
});

test('a stateless workspace reads in place, and checks each file again as it does', async () => {
  const { skillsDir, bundle } = pdfSkill({ a: 'old', b: '', c: '' });
  const { agent } = await startAgent({ skillsDir }, { workspace: Workspace.stateless(new MemoryStore()) });
  expect(await read(agent, { name: 'pdf', path: 'a' })).toBe('old');
  expect(readdirSync(bundle)).toEqual(['SKILL.md', 'a', 'b', 'c']);

  folderOf({ a: 'new' }, bundle);
  for (const name of ['b', 'c']) rmSync(join(bundle, name));
  link('../pdf-private/key', 'b')(bundle);
  execFileSync('mkfifo', [join(bundle, 'c')]);
  expect(await read(agent, { name: 'pdf', path: 'a' })).toBe('new');
  expect(await read(agent, { name: 'pdf', path: 'b' })).toMatch(/^Error: pdf\/b is a symlink that leaves/);
  expect(await read(agent, { name: 'pdf', path: 'c' })).toContain('not a plain file');
});

test('read_skill pages a long file without loss, and says what it cannot show', async () => {
  const long = `x${'😀'.repeat(70_000)}`;
  const { skillsDir } = pdfSkill({ long, empty: '', image: Buffer.from([0x89, 0x50, 0, 0xff]) });
  const { agent } = await startAgent({ skillsDir });
  const pages = [];
  for (let offset = 0; offset >= 0;) {
    const [page, note] = (await read(agent, { name: 'pdf', path: 'long', offset })).split('\n');
    pages.push(page);
    offset = Number(note?.match(/offset (\d+)/)[1]);
  }
  expect(pages).toHaveLength(3);
  expect(pages.join('')).toBe(long);
  expect(await read(agent, { name: 'pdf', offset: 1e6 })).toContain('past the end');
  expect(await read(agent, { name: 'pdf', path: 'empty' })).toBe('The file is empty.');
  expect(await read(agent, { name: 'pdf', path: 'image' })).toContain('is binary');
});
