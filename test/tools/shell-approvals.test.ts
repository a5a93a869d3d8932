import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { Access } from 'rookery';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { tempFolder } from '../support/process.js';
import { useShell, writeFiles } from './shell-support.js';

const shellAgent = useShell({ sandbox: 'none', access: Access.supervised() });

function supervised({ decision = 'deny', ...options } = {}) {
  const onApproval = vi.fn(() => decision);
  const made = shellAgent({ onApproval, ...options });
  writeFiles(made.folder, { 'a.txt': 'one\ntwo\n' });
  async function asks(command) {
    onApproval.mockClear();
    await made.sh(command);
    return onApproval.mock.calls.length > 0;
  }
  return { ...made, asks };
}

const READS = [
  ...['ls -la', 'pwd', 'cat a.txt', "grep -n 'o.e' a.txt", 'head -n 1 "a.txt"', 'wc -l a.txt 2>/dev/null'],
  ...["find . -name '*.txt' -type f", 'sed -n 1,2p a.txt', 'sort -r a.txt | uniq -c', 'echo "a > b; c" 2>&1'],
];

/** Each would make the file `made`. */
const WRITES = [
  ...['touch made', 'echo > made', 'ls >> made', 'ls 2> made', 'ls &> made', 'cat <> made', 'ls | tee made'],
  ...['echo $(touch made)', 'echo `touch made`', 'echo "$(touch made)"', 'cat <(touch made)', '(touch made)'],
  ...['sort -o made a.txt', 'sort -ro made a.txt', 'sort --out=made a.txt', "sort '-o' made a.txt", 'uniq a.txt made'],
  ...["sed -n 'w made' a.txt", "sed -n 1p -e 'w made' a.txt", 'find . -fprint made', 'find . -exec touch made ";"'],
  ...['env touch made', 'ls & touch made', 'ls >/dev/null >made', 'ls() { touch made; }; ls', 'sort -\\o made a.txt'],
];

describe('on supervised access', () => {
  test('a plainly read-only command runs unasked', async () => {
    const { asks, sh } = supervised();
    for (const command of READS) expect(await asks(command), command).toBe(false);
    expect(await sh('cat a.txt | tail -n 1')).toBe('two\n[Exit status 0.]');
  });

  test('any other asks', async () => {
    const { asks } = supervised();
    const unclear = [
      'git status',
      './ls',
      'PATH=. ls',
      'echo $HOME',
      'rg --pre x y',
      'ls (a',
      'cat "a',
      'ls # x',
      'ls &',
    ];
    for (const command of [...WRITES, ...unclear]) expect(await asks(command), command).toBe(true);
  });

  test('a chain asks if and only if some step of it would', async () => {
    const { asks, folder } = supervised();
    const step = fc.oneof({ arbitrary: fc.constantFrom(...READS), weight: 3 }, fc.constantFrom(...WRITES));
    const links = fc.array(fc.tuple(step, fc.constantFrom('; ', ' && ', '||', ' | ', '\n')), { maxLength: 4 });
    const property = fc.property(links, step, async (before, last) => {
      const steps = [...before.flat(), last];
      expect(await asks(steps.join(''))).toBe(steps.some((each) => WRITES.includes(each)));
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
    expect(readdirSync(folder)).toEqual(['a.txt']);
  });

  test('however it is quoted, what runs unasked changes nothing', async () => {
    const { sh, folder } = supervised();
    const sign = fc.constantFrom(...`'"\\ \n;#$(){}`, "$'", "''", '""');
    const hidden = fc.constantFrom('; touch made;', '$(touch made)', '`touch made`', ' >made ', ' -o made ');
    const signs = fc.array(sign, { maxLength: 2 }).map((each) => each.join(''));
    const parts = fc.tuple(fc.constantFrom('echo ', 'sort a.txt '), signs, hidden, signs);
    const property = fc.property(parts, async ([start, before, middle, after]) => {
      await sh(`${start}${before}${middle}${before}${after}`);
      expect(readdirSync(folder)).toEqual(['a.txt']);
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });

  test('with no jail, a read asks if it may leave the folder or reach a credential store', async () => {
    const { asks } = supervised();
    const commands = [
      ...[`ls ${tempFolder()}`, 'ls ..', 'ls ~', 'cat .*', 'cat .ssh/key', 'cat .SSH/key', 'grep -f.netrc a.txt'],
      ...['cat .docker/./config.json', 'cat .docker//config.json', 'grep -f_netrc a.txt'],
      ...['grep -rn key', 'grep --recursive key .', 'grep -d recurse key .', "rg -g '*' key", 'diff -N .docker empty'],
    ];
    const unasked = [];
    for (const command of commands) if (!(await asks(command))) unasked.push(command);
    expect(unasked).toEqual([]);
  });

  test.each(['the host', 'jail.env'])('an unasked command ignores a PATH from %s to its folder', async (from) => {
    const actionDir = tempFolder();
    writeFiles(actionDir, { 'bin/cat': '#!/bin/sh\necho planted' }, 0o755);
    const PATH = `${actionDir}/bin:${process.env.PATH}`;
    if (from !== 'jail.env') vi.stubEnv('PATH', PATH);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { sh } = supervised({ actionDir, jail: { env: from === 'jail.env' ? { PATH } : {} } });
    expect(await sh('cat a.txt')).toBe('one\ntwo\n[Exit status 0.]');
  });

  test("'always' covers only that exact command, for that agent", async () => {
    const { asks, folder } = supervised({ decision: 'always' });
    expect(await asks('echo 1 >> log')).toBe(true);
    expect(await asks('echo 1 >> log')).toBe(false);
    expect(readFileSync(join(folder, 'log'), 'utf8')).toBe('1\n1\n');
    for (const other of ['echo 2 >> log', 'echo 1 >> log ', 'echo 1 >> log; true'])
      expect(await asks(other)).toBe(true);
    expect(await supervised().asks('echo 1 >> log')).toBe(true);
  });
});
