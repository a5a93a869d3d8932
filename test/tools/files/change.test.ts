import { execFileSync } from 'node:child_process';
import { chmodSync, closeSync, lstatSync, openSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { numbered, sharedRuntime } from './support.js';

const { agentIn, agentWith } = sharedRuntime();
const textAt = (...names) => readFileSync(join(...names), 'utf8');

describe('write_file', () => {
  test('makes a file and its folders', async () => {
    const { use, dir } = agentIn();
    expect(await use('write_file', { path: 'a/b/c.txt', content: 'é\n' })).toBe('Wrote 3 bytes to a/b/c.txt.');
    expect(textAt(dir, 'a/b/c.txt')).toBe('é\n');
  });

  test('replaces a file in one step, keeps its mode and leaves nothing behind', async () => {
    const { use, dir } = agentIn({ f: 'old' });
    chmodSync(join(dir, 'f'), 0o751);
    const reader = openSync(join(dir, 'f'));
    await use('write_file', { path: 'f', content: 'new' });
    expect([readFileSync(reader, 'utf8'), textAt(dir, 'f')]).toEqual(['old', 'new']);
    closeSync(reader);
    await use('edit_file', { path: 'f', oldText: 'new', newText: 'newer' });
    expect(statSync(join(dir, 'f')).mode & 0o777).toBe(0o751);
    expect(readdirSync(dir)).toEqual(['f']);
  });

  test('writes through a symlink, which stays one', async () => {
    const { use, dir } = agentIn({ f: 'old' });
    symlinkSync('f', join(dir, 'link'));
    await use('write_file', { path: 'link', content: 'new' });
    expect([textAt(dir, 'f'), lstatSync(join(dir, 'link')).isSymbolicLink()]).toEqual(['new', true]);
  });

  test('replaces nothing but a regular file', async () => {
    const { refusal, dir } = agentIn({ 'sub/f': '' });
    execFileSync('mkfifo', [join(dir, 'pipe')]);
    const reasons = { pipe: 'FIFO', sub: 'a folder', 'new/': 'a folder', '.': 'folder', 'sub/f/g': 'ENOTDIR' };
    for (const [path, reason] of Object.entries(reasons)) {
      expect(await refusal('write_file', { path, content: 'x' })).toContain(reason);
    }
    expect(readdirSync(dir)).toEqual(['pipe', 'sub']);
  });

  test('makes no folder named ~', async () => {
    expect(await agentIn().refusal('write_file', { path: '~/f', content: '' })).toContain('not expanded');
  });
});

describe('edit_file', () => {
  test.each([
    ['LF', 'a\nb\nc\n', 'a\r\nb', 'x\r\ny', 'x\ny\nc\n'],
    ['CRLF', 'a\r\nb\r\nc\r\n', 'b\nc', 'x\ny\nz', 'a\r\nx\r\ny\r\nz\r\n'],
    ['CRLF when the text starts and ends with a line end', 'a\r\nb\r\nc', '\nb\n', '\n', 'a\r\nc'],
    ['CRLF when the text ends in its CR', 'a\r\nb\r\n', 'a\r', 'x\r', 'x\r\nb\r\n'],
    ['CRLF on a last line with no end', 'a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'],
    ['mixed line ends', 'a\r\nb\nc\r\n', 'b', 'x\ny', 'a\r\nx\ny\nc\r\n'],
    ['a BOM', '\uFEFFa\n', 'a', 'b', '\uFEFFb\n'],
    ['dollar signs', 'a', 'a', "$& $1 $$ $'", "$& $1 $$ $'"],
  ])('keeps %s', async (_, before, oldText, newText, after) => {
    const { use, dir } = agentIn({ f: before });
    expect(await use('edit_file', { path: 'f', oldText, newText })).toBe('Replaced 1 occurrence in f.');
    expect(textAt(dir, 'f')).toBe(after);
  });

  test('needs text that occurs once, or replaceAll', async () => {
    const { use, refusal, dir } = agentIn({ f: 'a\r\na\r\n' });
    const edit = { path: 'f', oldText: 'a', newText: 'aa' };
    expect(await refusal('edit_file', edit)).toContain('more than once');
    expect(await refusal('edit_file', { ...edit, oldText: 'z' })).toContain('not in the file');
    expect(await refusal('edit_file', { ...edit, oldText: '' })).toContain('empty');
    expect(await use('edit_file', { ...edit, replaceAll: true })).toContain('2 occurrences');
    expect(textAt(dir, 'f')).toBe('aa\r\naa\r\n');
  });

  test('leaves a file that is not UTF-8 as it is', async () => {
    const bytes = Buffer.from('café au lait', 'latin1');
    const { refusal, dir } = agentIn({ f: bytes });
    expect(await refusal('edit_file', { path: 'f', oldText: 'lait', newText: 'x' })).toContain('not UTF-8');
    expect(readFileSync(join(dir, 'f'))).toEqual(bytes);
  });

  test('loses nothing when many agents edit one file, by two names', async () => {
    const lines = numbered(40, (n) => `todo ${n}\n`);
    const { dir } = agentIn({ f: lines.join('') });
    symlinkSync('f', join(dir, 'link'));
    await Promise.all(
      lines.map((oldText, n) =>
        agentWith({ actionDir: dir }).use('edit_file', {
          path: n % 2 ? 'f' : 'link',
          oldText,
          newText: oldText.replace('todo', 'done'),
        }),
      ),
    );
    expect(textAt(dir, 'f')).toBe(lines.join('').replaceAll('todo', 'done'));
  });
});
