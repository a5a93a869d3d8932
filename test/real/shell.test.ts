import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Access, Runtime, Workspace } from 'rookery';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { failure } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';
import { hostSource, useShell, watchedTree, writeFiles } from '../tools/shell-support.js';

const NOBODY = 65534;
const SECRET = 'made-up-secret';
const OK = '[Exit status 0.]';
const FAILED = expect.stringMatching(/\[Exit status [1-9]\d*\.\]$/);
const LEAVERS = ['', 'setsid', 'timeout 90'];

const shellAgent = useShell();
const self = process.getuid();

describe.each(self === 0 ? [0, NOBODY] : [self])('bubblewrap, under uid %i,', (uid) => {
  /** A copy of the package, since another user may not be able to read the checkout. */
  let copy: string;
  beforeAll(() => {
    if (uid === self) return;
    copy = mkdtempSync(join(tmpdir(), 'package-'));
    for (const name of ['package.json', 'dist']) cpSync(name, join(copy, name), { recursive: true });
    const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
    const needed = Object.keys(packages).filter((path) => !packages[path].dev && existsSync(path));
    execFileSync('cp', ['-rL', '--parents', ...needed, copy]);
    cpSync(process.execPath, join(copy, 'node'));
    execFileSync('chmod', ['-R', 'a+rX', copy]);
  });
  afterAll(() => copy && rmSync(copy, { recursive: true }));

  /** A made-up home, whose `work` is the agent's folder. */
  function makeHome(files = {}) {
    const home = tempFolder();
    writeFiles(home, { 'work/a.txt': 'a\n', ...files });
    return home;
  }

  function startHost(home, commands, { agent = {}, ...options } = {}) {
    if (copy) execFileSync('chown', ['-R', `${uid}:${uid}`, home]);
    const source = hostSource(commands, { agent: { actionDir: join(home, 'work'), ...agent }, ...options });
    const child = spawn(copy ? join(copy, 'node') : process.execPath, ['--input-type=module', '--eval', source], {
      ...(copy && { cwd: copy, uid, gid: uid }),
      env: { PATH: process.env.PATH, HOME: home, TMPDIR: home, SERVICE_TOKEN: SECRET },
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    return child;
  }

  /** Runs each command in turn, in a host that must then exit by itself, and checks its result. */
  async function expectResults(home, steps, options?) {
    const child = startHost(home, Object.keys(steps), options);
    const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(stdout).not.toContain(SECRET);
    const results = JSON.parse(stdout);
    expect(Object.fromEntries(Object.keys(steps).map((command, at) => [command, results[at]]))).toEqual(steps);
  }

  test('writes only in write grants, and shows nothing else of the home', async () => {
    const home = makeHome({ 'docs/b': 'b\n', 'out/c': '', 'work-other/d': SECRET, 'notes.txt': SECRET });
    symlinkSync(join(home, 'notes.txt'), join(home, 'work/link'));
    const grants = [
      [join(home, 'docs'), 'read'],
      [join(home, 'out'), 'write'],
    ];
    await expectResults(
      home,
      {
        'id -u; grep CapEff /proc/self/status': `${uid}\nCapEff:\t0000000000000000\n${OK}`,
        'echo new > new; cat new ../docs/b > ../out/c': OK,
        'echo x > ../docs/b': FAILED,
        'touch /usr/bin/made-in-jail || touch /made-in-jail': FAILED,
        'ls -A ..': `docs\nout\nwork\n${OK}`,
        'cat link || cat ../notes.txt || cat ../work-other/d || test -e /etc/shadow': FAILED,
        'touch ~/scratch ../stray; ls ~/scratch': expect.stringContaining(`/tmp/scratch\n${OK}`),
        'ls /tmp/scratch': FAILED,
        'env; cat /proc/*/environ': expect.stringContaining('HOME=/tmp'),
      },
      { grants },
    );
    expect(readFileSync(join(home, 'out/c'), 'utf8')).toBe('new\nb\n');
    expect(readFileSync(join(home, 'docs/b'), 'utf8')).toBe('b\n');
    expect(statSync(join(home, 'work/new')).uid).toBe(uid);
    expect(existsSync(join(home, 'stray'))).toBe(false);
  });

  test("keeps credential stores in the agent's folder out of reach, wherever their parents move", async () => {
    const stores = [
      '.ssh/key',
      '.netrc',
      'deep/er/.AWS/credentials',
      'app/.docker/config.json',
      'dotfiles/kube/config',
    ];
    const home = makeHome(Object.fromEntries(stores.map((name) => [`work/${name}`, SECRET])));
    symlinkSync('dotfiles/kube', join(home, 'work/.kube'));
    await expectResults(home, {
      ...Object.fromEntries(stores.map((name) => [`cat ${name} || echo x > ${name} || rm ${name}`, FAILED])),
      'ln .netrc hard || mv .ssh plain || mv .netrc plain': FAILED,
      'mv app/.docker app/plain || mv app moved || mv deep/er moved || mv dotfiles moved': FAILED,
      'mv a.txt deep/er/; grep -Rsh . .; true': `a\n${OK}`,
    });
    for (const name of stores) expect(readFileSync(join(home, 'work', name), 'utf8')).toBe(SECRET);
  });

  test('hides a store in a folder that a command has locked', async () => {
    await expectResults(makeHome({ 'work/locked/.netrc': SECRET }), {
      'chmod 0 locked': OK,
      'chmod 700 locked; cat locked/.netrc': FAILED,
    });
  });

  test("keeps a workspace in the agent's folder out of reach, and in its place", async () => {
    const home = makeHome({ 'work/var/state/note': SECRET });
    await expectResults(
      home,
      {
        'ls -A var/state': OK,
        'touch var/state/new || mv var/state moved || mv var moved || rm -r var': FAILED,
        'grep -rh . .': `a\n${OK}`,
      },
      { workspace: join(home, 'work/var/state') },
    );
    expect(readFileSync(join(home, 'work/var/state/note'), 'utf8')).toBe(SECRET);
  });

  test('shows an agent with no folder only its private one', async () => {
    const steps = { 'echo a > a': OK, 'cat a; ls -A ..': expect.stringMatching(/^a\n[^\n]+\n\[Exit status 0/) };
    await expectResults(makeHome(), steps, { agent: { actionDir: undefined, toolGroups: ['shell'] } });
  });

  test('has no network unless it is granted', async () => {
    const answer = vi.fn((_, response) => response.end('hello'));
    const server = createServer(answer).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const get = `exec 5<>/dev/tcp/127.0.0.1/${server.address().port} && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&5 && tail -1 <&5`;
    await expectResults(makeHome(), { [get]: FAILED });
    expect(answer).not.toHaveBeenCalled();
    await expectResults(makeHome(), { [get]: `hello\n${OK}` }, { agent: { jail: { network: true } } });
  });

  test('leaves no orphan when a command ends', async () => {
    const home = makeHome();
    const { command, gone } = watchedTree(join(home, 'work'), { launchers: LEAVERS, last: 'sleep 0.2' });
    await expectResults(home, { [command]: OK });
    await gone;
  });

  test('leaves no orphan when the host is killed outright', async () => {
    const home = makeHome();
    const { command, started, gone } = watchedTree(join(home, 'work'), { launchers: LEAVERS });
    const child = startHost(home, [command]);
    await started;
    expect(child.kill('SIGKILL')).toBe(true);
    await gone;
  });
});

describe('a jailed command', () => {
  test('ends at its timeout', async () => {
    const { sh, folder } = shellAgent();
    const { command, gone } = watchedTree(folder, { launchers: LEAVERS });
    expect(await sh(command, { timeoutMs: 1000 })).toMatch(/^\[Killed after 1000 ms/);
    await gone;
  });

  test('does not see a store that the host has added or moved since the last', async () => {
    const { sh, folder } = shellAgent();
    writeFiles(folder, { 'old/.ssh/key': SECRET, 'old/a': 'a' });
    expect(await sh('grep -rsh . .')).toBe(`a\n${OK}`);
    execFileSync('mv', ['old', 'new'], { cwd: folder });
    writeFiles(folder, { 'new/.aws/key': SECRET });
    expect(await sh('grep -rsh . .')).toBe(`a\n${OK}`);
  });

  test('reads a file that was granted alone, and cannot be granted a store', async () => {
    const home = tempFolder();
    writeFiles(home, { one: '1\n', two: SECRET, '.ssh/key': SECRET });
    const { sh } = shellAgent({ access: Access.full().trust(`${home}/one`, 'read').trust(`${home}/.ssh`, 'read') });
    expect(await sh(`cd ${home}; ls -A; cat one`)).toBe(`one\n1\n${OK}`);
  });

  test('cannot aim a grant elsewhere by changing a link on its way', async () => {
    const home = tempFolder();
    writeFiles(home, { 'work/data/a': 'a', 'private/b': SECRET });
    symlinkSync('data', join(home, 'work/current'));
    symlinkSync('work/current', join(home, 'granted'));
    const { sh } = shellAgent({ actionDir: `${home}/work`, access: Access.full().trust(`${home}/granted`, 'read') });
    expect(await sh('ln -sfn ../private current')).toBe(OK);
    expect(await sh('cat ../private/b')).toEqual(FAILED);
  });

  test("does not see another runtime's workspace, from above or from within", async () => {
    const { sh, folder } = shellAgent();
    const other = await Runtime.start({
      allowMultiple: true,
      workers: 1,
      workspace: Workspace.dir(join(folder, 'state')),
    });
    await other.close();
    writeFiles(folder, { 'state/in/note': SECRET });
    expect(await sh('ls -A state')).toBe(OK);
    expect(await shellAgent({ actionDir: join(folder, 'state/in') }).sh('cat note')).toMatch(/out of reach/);
  });

  test('cannot write in a read grant that lies in its folder', async () => {
    const actionDir = tempFolder();
    writeFiles(actionDir, { 'kept/a': 'a' });
    const { sh } = shellAgent({ actionDir, access: Access.full().trust(join(actionDir, 'kept'), 'read') });
    expect(await sh('echo b > kept/a || mv kept moved')).toEqual(FAILED);
  });

  test('reaches a folder that was granted through a link, by both names', async () => {
    const [real, actionDir] = [tempFolder(), join(tempFolder(), 'a "link"')];
    symlinkSync(real, actionDir);
    expect(await shellAgent({ actionDir }).sh(`echo a > '${actionDir}/a'; cat ${real}/a`)).toBe(`a\n${OK}`);
  });

  test('may search and use wildcards unasked on supervised access', async () => {
    const { sh, folder } = shellAgent({ access: Access.supervised(), onApproval: () => 'deny' });
    writeFiles(folder, { 'a.txt': 'a\n', '.ssh/key': SECRET });
    expect(await sh('cat *.txt; grep -rh . .')).toBe(`a\na\n${OK}`);
    expect(await sh('rm a.txt')).toMatch(/denied/);
  });

  test('runs beside more others than may run at once', async () => {
    const actionDir = tempFolder();
    writeFiles(actionDir, { 'in/.netrc': SECRET });
    const numbers = Array.from({ length: 80 }, (_, n) => n);
    const results = await Promise.all(numbers.map((n) => shellAgent({ actionDir }).sh(`sleep 1; echo ${n}`)));
    expect(results).toEqual(numbers.map((n) => `${n}\n${OK}`));
  });
});

test.each([
  ['sandboxed', LEAVERS],
  ['none', ['', 'timeout 90']],
])("with sandbox: '%s', cancelling kills processes that left the group", async (sandbox, launchers) => {
  const { sh, folder } = shellAgent({ sandbox });
  const { command, started, gone } = watchedTree(folder, { launchers });
  const stopper = new AbortController();
  const failed = failure(sh(command, { signal: stopper.signal }));
  await started;
  stopper.abort();
  expect((await failed).code).toBe('CANCELLED');
  await gone;
});
