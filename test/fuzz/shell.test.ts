import childProcess from 'node:child_process';
import { syncBuiltinESMExports } from 'node:module';
import { Access } from 'rookery';
import { expect, onTestFinished, test, vi } from 'vitest';
import { forAll, madeOf, oneOf } from '../support/fuzz.js';
import { useShell } from '../tools/shell-support.js';

const shellAgent = useShell({ sandbox: 'none', access: Access.supervised() });

const QUIET = /^(?:[12]?> ?\/dev\/null|2>&1)(?=$|[ \t\n;|&])/;
const WORD = /^(?:'[^']*'|"(?:[^"$`\\]|\\[^\n])*"|[\w./=-])+(?![<>])/;

/** A command's steps, each as its words. Undefined if a POSIX shell would do more with it than split it and unquote. */
function stepsOf(command) {
  const steps = [[]];
  for (let rest = command, found = ['']; rest !== ''; rest = rest.slice(found[0].length)) {
    found = /^[ \t]+/.exec(rest) ?? QUIET.exec(rest);
    if (found) continue;
    found = /^(&&|\|\||[;|\n])/.exec(rest);
    if (found) steps.push([]);
    else {
      found = WORD.exec(rest);
      if (!found) return undefined;
      steps.at(-1).push(found[0].replace(/'([^']*)'|"((?:[^"\\]|\\.)*)"/g, '$1$2'));
    }
  }
  return steps.filter((words) => words.length > 0);
}

function onlyReads([program, ...args]) {
  if (args.some((arg) => /^\/|(^|\/)(\.\.|\.ssh)(\/|$)/.test(arg))) return false;
  return ['ls', 'cat', 'echo'].includes(program) || (program === 'sort' && !args.some((arg) => /^-.*o/.test(arg)));
}

test('whatever passes unasked, a second reader of the shell also finds read-only', async () => {
  // Commands are only judged: no process can start.
  const spawn = vi.spyOn(childProcess, 'spawn').mockImplementation(() => {
    throw new Error('Not run.');
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    spawn.mockRestore();
    syncBuiltinESMExports();
  });
  const onApproval = vi.fn(() => 'deny');
  const { sh } = shellAgent({ onApproval });
  expect(await sh('true')).toContain('Not run.');

  const plain = oneOf(' ', ' ', ' a', ' -r', " 'b c'", ' "d"', '; ls', ' | cat', ' && echo ', ' 2>&1', ' >/dev/null');
  const sign = oneOf(
    ...`'"\\\n\t;&|<>$\`(){}[]*?~!=#`,
    "''",
    '""',
    "$'",
    '$(',
    '<<',
    '-o',
    'touch',
    '../',
    '/',
    '.ssh',
  );
  const unasked = [];
  await forAll(250, oneOf('ls', 'cat', 'echo', 'sort'), madeOf([plain, plain, sign], 6), async (program, rest) => {
    onApproval.mockClear();
    await sh(program + rest, { session: false });
    if (onApproval.mock.calls.length > 0) return;
    unasked.push(program + rest);
    expect(stepsOf(program + rest)?.every(onlyReads)).toBe(true);
  });
  expect(unasked.length).toBeGreaterThan(20);
});
