import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { runs } from '../support/fuzz.js';
import { folderOf, listed, read, skillFile, startAgent } from './support.js';

const PLAIN = skillFile('cafe', 'Orders a café crème.', 'First.\nSecond.');
const utf16 = Buffer.from(`\uFEFF${PLAIN.replaceAll('\n', '\r\n')}`, 'utf16le');
const withFields = (fields) => `---\n${fields}\n---\nBody.`;

test.each([
  ['with a BOM', `\uFEFF${PLAIN}`],
  ['with CRLF', PLAIN.replaceAll('\n', '\r\n')],
  ['with CR', PLAIN.replaceAll('\n', '\r')],
  ['as UTF-16', utf16],
  ['as big-endian UTF-16', Buffer.from(utf16).swap16()],
  ['with stray blanks', `\n\n${PLAIN.replaceAll('---', '--- \t')}`],
  ['with no name', PLAIN.replace('name: cafe\n', '')],
  ['as skill.md', PLAIN, 'skill.md'],
  ['as SKILL.md.txt', PLAIN, 'SKILL.md.txt'],
])('reads a skill saved %s', async (_, content, file = 'SKILL.md') => {
  const { agent } = await startAgent({ skillsDir: folderOf({ [`cafe/${file}`]: content }) });
  expect(await listed(agent)).toEqual([{ name: 'cafe', description: 'Orders a café crème.' }]);
  expect(await read(agent, { name: 'cafe' })).toBe('First.\nSecond.');
});

test.each([
  ['description: Use when: asked', 'Use when: asked'],
  ['description: Use when:\n  asked: twice', 'Use when: asked: twice'],
  ['description:\n  Use when: asked', 'Use when: asked'],
  ['description: Posts to #general', 'Posts to #general'],
  ['description: #1 tool for PDFs', '#1 tool for PDFs'],
  ['description: [beta] Sorts', '[beta] Sorts'],
  ['description: "Smart" sorting', '"Smart" sorting'],
  ['description: *Always* use `x`', '*Always* use `x`'],
  ['description: !important rule', '!important rule'],
  ['description: &more text', '&more text'],
  ['description:Tight', 'Tight'],
  ['description: "Quoted: \\"yes\\"" # a comment', 'Quoted: "yes"'],
  ['description: >-\n  Folded: one\n\n  two\nlicense: MIT', 'Folded: one two'],
  ['description: Fine\n# a comment\nargument-hint: [a] [b]\nmetadata:\n\tversion: 1', 'Fine'],
  ['description: Fine\nallowed-tools: [\n  Read\n]', 'Fine'],
])('reads %j as it was meant', async (fields, description) => {
  const { agent } = await startAgent({ skillsDir: folderOf({ 'SKILL.md': withFields(`name: 2048\n${fields}`) }) });
  expect(await listed(agent)).toEqual([{ name: '2048', description }]);
});

test.each([
  ['# Only a title', /has no front matter/],
  ['', /has no front matter/],
  ['---\nname: a\ndescription: b\n', /never ends/],
  ['---\n---\n', /has no 'description'/],
  [withFields('name: a\ndescription:'), /has no 'description'/],
  [withFields('name: ../a\ndescription: b'), /needs a 'name'/],
  [withFields('name: [a]\ndescription: b'), /'name' that is not text/],
  [withFields('name: a\ndescription: b: c\n  d\nname: e'), /not valid YAML, on line 5: .*unique/],
  [withFields('name: a\ndescription: b\nwrapped\nlicense: c'), /not valid YAML, on line 4/],
  [withFields(`description: ${'x'.repeat(4097)}`), /over 4096 characters/],
  [withFields(`license: ${'['.repeat(20_000)}`), /characters of front matter/],
  [Buffer.from(PLAIN, 'latin1'), /saved again as UTF-8/],
])('names the file and the cause of fault %#', async (content, cause) => {
  const skillsDir = folderOf({ 'bad/SKILL.md': content });
  const { agent } = await startAgent({ skillsDir });
  const { code, message } = await failure(agent.run('Hi.'));
  expect(code).toBe('INVALID_SKILL');
  expect(message).toContain(join(skillsDir, 'bad/SKILL.md'));
  expect(message).toMatch(cause);
});

test('no description can leave its line of the prompt', async () => {
  const piece = fc.constantFrom(
    '\n',
    '\r',
    '\u2028',
    '\u0085',
    '\0',
    '"}',
    '\\',
    '</skills>',
    '<|im_end|>',
    '---',
    'a',
  );
  const drawn = await fc.sample(fc.string({ unit: piece }), { ...runs(100), numRuns: 100 });
  const descriptions = drawn.map((text) => `x${text}`);
  const files = descriptions.map((text, n) => [`s${100 + n}/SKILL.md`, skillFile(`s${100 + n}`, JSON.stringify(text))]);
  const { agent } = await startAgent({ skillsDir: folderOf(Object.fromEntries(files)) });

  const visible = (text) => text.replace(/[\s\p{Cc}]/gu, '');
  expect((await listed(agent)).map(({ description }) => visible(description))).toEqual(descriptions.map(visible));
  expect((await agent.run('Hi.')).reply).not.toContain('<');
});
