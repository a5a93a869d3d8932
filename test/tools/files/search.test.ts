import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { allParts, numbered, plant, sharedRuntime } from './support.js';

const { agentIn, agentWith, home } = sharedRuntime();
const REPO = {
  '.git/HEAD': 'needle',
  '.gitignore': 'out/\n',
  'a.ts': 'one\nneedle\nthree\n',
  'out/c.ts': 'needle',
  'src/(app)/[id]/page.tsx': 'Needle',
  'src/b.ts': 'x = needle(1)\n--files\n',
};

test('list_dir marks folders and symlinks, and quotes odd names', async () => {
  const { use, refusal, dir } = agentIn({ 'sub/f': '', 'b\nc': '', a: '' });
  symlinkSync('sub', join(dir, 'link'));
  expect(await use('list_dir')).toBe('a\n"b\\nc"\nlink@\nsub/');
  expect(await use('list_dir', { path: 'link' })).toBe('f');
  expect(await refusal('list_dir', { path: 'a' })).toContain('not a directory');
  expect(await refusal('read_file', { path: 'sub' })).toContain('Use list_dir');
  expect(await agentIn().use('list_dir')).toBe('[The folder is empty.]');
});

test.each([
  ['list_dir', {}, ''],
  ['glob', { pattern: '*' }, ''],
  ['grep', { pattern: 'x' }, ':1:x'],
])('%s comes in pages that add up', async (name, input, suffix) => {
  const names = numbered(1100, (n) => n);
  const parts = await allParts(agentIn(Object.fromEntries(names.map((n) => [n, 'x']))).use, name, input);
  expect(parts.length).toBeGreaterThan(1);
  expect(parts.join('\n')).toBe(names.map((n) => n + suffix).join('\n'));
});

describe('glob', () => {
  test.each([
    [{ pattern: '*.ts' }, 'a.ts'],
    [{ pattern: '**/*.ts' }, 'a.ts\nsrc/b.ts'],
    [{ pattern: '**/*.ts', includeIgnored: true }, 'a.ts\nout/c.ts\nsrc/b.ts'],
    [{ pattern: './src/**/*.{ts,tsx}' }, 'src/(app)/[id]/page.tsx\nsrc/b.ts'],
    [{ pattern: '**/(app)/[id]/*' }, 'src/(app)/[id]/page.tsx'],
    [{ pattern: '{src,lib}/*.ts' }, 'src/b.ts'],
    [{ pattern: '*', path: 'src' }, 'src/b.ts'],
    [{ pattern: 'src/b.ts' }, 'src/b.ts'],
    [{ pattern: '--version' }, expect.stringContaining('No matches')],
    [{ pattern: 'lib/*.ts' }, expect.stringContaining('No matches')],
  ])('%j', async (input, expected) => {
    expect(await agentIn(REPO).use('glob', input)).toEqual(expected);
  });

  test('takes an absolute pattern, and says when its path is no folder', async () => {
    const { use, refusal, dir } = agentIn(REPO);
    expect(await use('glob', { pattern: `${dir}/src/*.ts` })).toBe('src/b.ts');
    expect(await refusal('glob', { pattern: '*', path: 'gone' })).toContain('no such file');
    expect(await refusal('glob', { pattern: '*', path: 'a.ts' })).toContain('not a directory');
  });
});

describe('grep', () => {
  test.each([
    [{ pattern: 'ne+dle' }, 'a.ts:2:needle\nsrc/b.ts:1:x = needle(1)'],
    [{ pattern: 'needle(', literal: true }, 'src/b.ts:1:x = needle(1)'],
    [{ pattern: 'needle', path: 'a.ts', context: 1 }, 'a.ts-1-one\na.ts:2:needle\na.ts-3-three'],
    [{ pattern: 'needle|one|three', context: 1, glob: 'a.*' }, 'a.ts:1:one\na.ts:2:needle\na.ts:3:three'],
    [{ pattern: 'needle', ignoreCase: true, glob: '*.tsx' }, 'src/(app)/[id]/page.tsx:1:Needle'],
    [{ pattern: 'needle', glob: '!a.ts', filesOnly: true }, 'src/b.ts'],
    [{ pattern: 'needle', glob: 'src/**/*.ts', filesOnly: true }, 'src/b.ts'],
    [{ pattern: 'needle', path: 'src', glob: 'src/**/*.ts', filesOnly: true }, 'src/b.ts'],
    [{ pattern: 'needle', includeIgnored: true, filesOnly: true }, 'a.ts\nout/c.ts\nsrc/b.ts'],
    [{ pattern: 'needle', glob: 'src/', filesOnly: true }, 'src/b.ts'],
    [{ pattern: '--files' }, 'src/b.ts:2:--files'],
    [{ pattern: 'absent' }, expect.stringContaining('No matches')],
  ])('%j', async (input, expected) => {
    expect(await agentIn(REPO).use('grep', input)).toEqual(expected);
  });

  test('takes an absolute glob', async () => {
    const { use, dir } = agentIn(REPO);
    expect(await use('grep', { pattern: 'needle', glob: `${dir}/src/*.ts`, filesOnly: true })).toBe('src/b.ts');
  });

  test('searches a private folder although the repository around the workspace ignores it', async () => {
    plant(home, { '.git/HEAD': '', '.gitignore': 'state/**' });
    const { use } = agentWith({ toolGroups: ['files'] });
    await use('write_file', { path: 'f', content: 'needle' });
    expect(await use('grep', { pattern: 'needle' })).toBe('f:1:needle');
  });

  test('explains a bad pattern', async () => {
    const { refusal } = agentIn(REPO);
    expect(await refusal('grep', { pattern: 'needle(' })).toMatch(/unclosed group.*set literal/s);
    expect(await refusal('grep', { pattern: 'a\nb' })).toContain('one line');
  });

  test('finds lines however a file is saved or named, and passes over what is not text', async () => {
    const { use, dir } = agentIn({
      '-v': 'hit',
      binary: 'hit\0',
      bom: '\uFEFFhit\nhit\n',
      crlf: 'a\r\nhit\r\n',
      latin: Buffer.from('é hit\n', 'latin1'),
      'two\nlines': 'hit',
      é: 'hit',
    });
    execFileSync('mkfifo', [join(dir, 'pipe')]);
    expect((await use('grep', { pattern: 'hit$' })).split('\n')).toEqual([
      '-v:1:hit',
      'bom:1:hit',
      'bom:2:hit',
      'crlf:2:hit',
      'latin:1:\uFFFD hit',
      '"two\\nlines":1:hit',
      'é:1:hit',
    ]);
    expect(await use('grep', { pattern: '^hit', path: '-v' })).toBe('-v:1:hit');
    expect(await use('grep', { pattern: '^hit', path: 'bom' })).toBe('bom:1:hit\nbom:2:hit');
  });

  test('shortens a long line, and stops a flood of matches', async () => {
    const { use } = agentIn({ wide: `${'é'.repeat(5000)}hit\n`, tall: 'x\n'.repeat(1_000_000) });
    expect(await use('grep', { pattern: 'hit' })).toMatch(/^wide:1:é{200,400} \[\.\.\. .*\]$/);
    expect(await use('grep', { pattern: 'x' })).toMatch(/tall:250:x\n\[There is more.*skip 250\.\]$/);
  });
});
