import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Access } from 'rookery';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { failure } from '../support/fleet.js';
import { runScript, startNode, tempFolder } from '../support/process.js';
import { hostSource, useShell, watchedTree, writeFiles } from './shell-support.js';

const shellAgent = useShell({ sandbox: 'none' });

function setEnv(name, value) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe('a command', () => {
  test.each([
    ['echo out; echo err >&2; echo more >/dev/stderr', 'out\nerr\nmore\n[Exit status 0.]'],
    ['printf "né"; exit 42', 'né\n[Exit status 42.]'],
    ['cat', '[Exit status 0.]'],
    ['kill -9 $$', '[Exit status 137.]'],
    ['echo bye; kill 0', 'bye\n[Exit status 143.]'],
    ['yes | head -1', 'y\n[Exit status 0.]'],
    ['no-such-program', expect.stringMatching(/not found\n\[Exit status 127\.\]$/)],
    ['--version', expect.stringMatching(/not found\n\[Exit status 127\.\]$/)],
    ['echo \0', expect.stringMatching(/NUL/)],
  ])('%j gives its output and status', async (command, result) => {
    expect(await shellAgent().sh(command)).toEqual(result);
  });

  test("starts afresh in the agent's folder, or in the turn's", async () => {
    const { sh, folder } = shellAgent();
    const inner = join(folder, 'in ner');
    mkdirSync(inner);
    await sh('cd /; export KEPT=1');
    expect(await sh('pwd; echo "[$KEPT]"')).toBe(`${folder}\n[]\n[Exit status 0.]`);
    expect(await sh('pwd', { cwd: inner })).toBe(`${inner}\n[Exit status 0.]`);
    expect(await sh('pwd', { cwd: join(folder, 'missing') })).toMatch(/no folder .*missing/);
  });

  test('keeps both ends of a long output, and says how to get the rest', async () => {
    const result = await shellAgent().sh('echo first; yes | head -c 5000000; echo last; exit 3');
    expect(result).toMatch(/^first\n.*\[4970011 bytes left out\. To see them.*\nlast\n\[Exit status 3\.\]$/s);
    expect(result.length).toBeLessThan(30_200);
  });

  test('is refused if it is too long', async () => {
    expect(await shellAgent().sh(`echo ${'x'.repeat(120_000)}`)).toMatch(/at most 120000 bytes/);
  });

  test('gets only the allow-listed environment, and what the host adds', async () => {
    setEnv('SERVICE_TOKEN', 'made-up');
    const lines = (await shellAgent({ jail: { env: { ADDED: 'a b' } } }).sh('env')).split('\n');
    const allowed = /^(ADDED|HOME|USER|LOGNAME|TMPDIR|PATH|LANG|LC_ALL|LC_CTYPE|TZ|TERM|PWD|SHLVL|_)=/;
    expect(lines.filter((line) => !allowed.test(line))).toEqual(['[Exit status 0.]']);
    expect(lines).toEqual(expect.arrayContaining(['ADDED=a b', `PATH=${process.env.PATH}`]));
  });

  test('gets its variables as the host gave them, whatever their names', async () => {
    const { sh } = shellAgent({ jail: { env: { shell: 'a', mark: 'b', command: 'c' } } });
    expect(await sh('echo $shell $mark $command')).toBe('a b c\n[Exit status 0.]');
  });
});

describe('all the processes of a command end', () => {
  test('when it does', async () => {
    const { sh, folder } = shellAgent();
    const { command, gone } = watchedTree(folder, { last: 'echo done' });
    expect(await sh(command)).toBe('done\n[Exit status 0.]');
    await gone;
  });

  test('at its timeout, which keeps the output so far', async () => {
    const { sh, folder } = shellAgent();
    const { command, gone } = watchedTree(folder, { last: 'echo so far; wait' });
    expect(await sh(command, { timeoutMs: 1000 })).toMatch(/^so far\n\[Killed after 1000 ms\..*timeoutMs/);
    await gone;
  });

  test('when its turn is cancelled', async () => {
    const { sh, folder } = shellAgent();
    const { command, started, gone } = watchedTree(folder);
    const stopper = new AbortController();
    const failed = failure(sh(command, { signal: stopper.signal }));
    await started;
    stopper.abort();
    expect((await failed).code).toBe('CANCELLED');
    await gone;
  });

  test('when the host is killed outright', async () => {
    const actionDir = tempFolder();
    const { command, started, gone } = watchedTree(actionDir);
    const source = hostSource([command], { agent: { actionDir, sandbox: 'none' } });
    const { child, ended } = startNode(['--input-type=module', '--eval', source]);
    await started;
    child.kill('SIGKILL');
    expect((await ended).stdout).toBe('');
    await gone;
  });
});

test('an idle host exits', async () => {
  const source = hostSource(['sleep 90 & echo hi'], { agent: { actionDir: tempFolder(), sandbox: 'none' } });
  expect(await runScript(source)).toEqual({ status: 0, stdout: '["hi\\n[Exit status 0.]"]\n', stderr: '' });
});

describe('with no jail', () => {
  test.each([
    [{ kind: 'bubblewrap' }, /bwrap is not on the PATH.*apt install bubblewrap/],
    [{ kind: 'sandbox-exec' }, /part of macOS/],
    [{ kind: 'docker', image: 'any' }, /docker is not on the PATH/],
    [undefined, /is not on the PATH/],
  ])('%j refuses the command, and says what to do', async (jail, advice) => {
    setEnv('PATH', tempFolder());
    const { sh, folder } = shellAgent({ sandbox: undefined, jail });
    const result = await sh(': > ran');
    expect(result).toMatch(advice);
    expect(result).toMatch(/was not run.*sandbox: 'none'/);
    expect(readdirSync(folder)).toEqual([]);
  });

  test('that works, the refusal quotes its complaint', async () => {
    const bin = tempFolder();
    writeFiles(bin, { bwrap: '#!/bin/sh\necho "bwrap: no namespaces" >&2; exit 1' }, 0o755);
    setEnv('PATH', bin);
    const { sh } = shellAgent({ sandbox: undefined, jail: { kind: 'bubblewrap' } });
    expect(await sh('true')).toMatch(/was not run.*\(bwrap: no namespaces\)/);
  });

  test.each(['folder', 'link'])(
    'but one that the agent could have written, by its %s, that one is not run',
    async (way) => {
      const { sh, folder } = shellAgent({ sandbox: undefined, jail: { kind: 'bubblewrap' } });
      writeFiles(folder, { 'bin/bwrap': '#!/bin/sh\n: > ran' }, 0o755);
      const link = join(tempFolder(), 'link');
      symlinkSync(folder, link);
      setEnv('PATH', join({ folder, link }[way], 'bin'));
      expect(await sh('true')).toMatch(/not on the PATH/);
      expect(existsSync(join(folder, 'ran'))).toBe(false);
    },
  );
});

test.each([
  ['readonly access', { access: Access.readonly() }],
  ["sandbox: 'readonly'", { sandbox: 'readonly' }],
])('with %s, shell is neither offered nor run', async (_, options) => {
  const { sh, mock, folder } = shellAgent(options);
  expect(await sh(': > ran')).toMatch(/no tool named/);
  const offered = mock.requests.at(-1).body.tools.map((tool) => tool.function.name);
  expect(offered).toContain('read_file');
  expect(offered).not.toContain('shell');
  expect(readdirSync(folder)).toEqual([]);
});

test.each([
  { kind: 'chroot' },
  { kind: 'docker' },
  { image: 'any' },
  { kind: 'podman', image: '--privileged' },
  { env: { 'A=B': '' } },
])('jail: %j is refused', async (jail) => {
  expect((await failure(() => shellAgent({ jail }))).code).toBe('INVALID_OPTION');
});
