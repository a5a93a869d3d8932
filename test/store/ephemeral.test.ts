import { existsSync, readdirSync, readFileSync, renameSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tempFolder } from '../support/process.js';
import { EPHEMERAL, inDir, runHost, startHost } from './child.js';

test.each([
  [
    'close()',
    "await runtime.close(); console.log((await import('node:fs')).readdirSync(process.env.TMPDIR).length)",
    0,
  ],
  ['running out of work', 'console.log(0)', 0],
  [
    'process.exit() under load',
    'console.log(0); for (let i = 0; i < 200; i++) agent.run("x").then(() => i > 50 && process.exit(4))',
    4,
  ],
  ['an uncaught error', "console.log(0); throw new Error('host fault')", 1],
])('the folder is removed on %s', async (_, ending, status) => {
  const TMPDIR = tempFolder();
  const result = await runHost(EPHEMERAL, `await agent.run('hi'); ${ending}`, { TMPDIR });
  expect(result).toMatchObject({ status, stdout: '0\n' });
  expect(readdirSync(TMPDIR)).toEqual([]);
});

test('a temporary folder that cannot be used is named', async () => {
  const { stderr } = await runHost(EPHEMERAL, '', { TMPDIR: join(tempFolder(), 'missing') });
  expect(stderr).toMatch(/set TMPDIR.*STORE_FAILED/s);
});

describe('the sweep', () => {
  async function hostIn(TMPDIR, { before = '', workspace = EPHEMERAL } = {}) {
    const body = `stayAlive(); await agent.run('hi'); ${before}; console.log(agent.workspaceDir + '\\nready');`;
    const host = await startHost(workspace, body, { TMPDIR, STORE_DOWN_WHILE: join(tempFolder(), 'down') });
    await host.printed('ready');
    return { dir: host.output.stdout.split('\n')[0], kill: host.kill };
  }

  async function sweep(TMPDIR) {
    expect(await runHost(EPHEMERAL, 'await runtime.close()', { TMPDIR })).toMatchObject({ status: 0, stderr: '' });
  }

  function editOwner(dir, edit) {
    const file = join(dir, 'rookery.owner');
    const owner = JSON.parse(readFileSync(file, 'utf8'));
    writeFileSync(file, JSON.stringify({ ...owner, ...edit(owner) }));
  }

  const elsewhere = () => ({ scope: 'another container' });
  const STORE_DOWN =
    "(await import('node:fs')).writeFileSync(process.env.STORE_DOWN_WHILE, ''); await breakStore('exit')";

  test("removes a killed runtime's folder, and no live one's, even with its store thread down", async () => {
    const TMPDIR = tempFolder();
    const hosts = await Promise.all([hostIn(TMPDIR), hostIn(TMPDIR), hostIn(TMPDIR, { before: STORE_DOWN })]);
    await hosts[0].kill();
    await sweep(TMPDIR);
    expect(hosts.map(({ dir }) => existsSync(dir))).toEqual([false, true, true]);
  });

  test.runIf(process.platform === 'linux')('is not fooled by a reused pid', async () => {
    const TMPDIR = tempFolder();
    const { dir, kill } = await hostIn(TMPDIR);
    await kill();
    editOwner(dir, ({ thread }) => ({ pid: process.pid, thread: { ...thread, path: `${process.pid}` } }));
    await sweep(TMPDIR);
    expect(existsSync(dir)).toBe(false);
  });

  test("removes another container's folder only once its lock has stayed free", async () => {
    const TMPDIR = tempFolder();
    const [live, dead] = await Promise.all([hostIn(TMPDIR), hostIn(TMPDIR)]);
    await dead.kill();
    for (const { dir } of [live, dead]) editOwner(dir, elsewhere);
    await sweep(TMPDIR);
    await sweep(TMPDIR);
    expect([live, dead].map(({ dir }) => existsSync(join(dir, 'rookery.unclaimed')))).toEqual([false, true]);

    const longAgo = new Date(Date.now() - 6 * 60_000);
    utimesSync(join(dead.dir, 'rookery.unclaimed'), longAgo, longAgo);
    await sweep(TMPDIR);
    expect([live, dead].map(({ dir }) => existsSync(dir))).toEqual([true, false]);
  });

  test('leaves a link, and a dir workspace with a name like its own', async () => {
    const TMPDIR = tempFolder();
    const workspace = inDir(join(TMPDIR, 'rookery-ephemeral-mine'));
    const [lasting, linked] = await Promise.all([hostIn(TMPDIR, { workspace }), hostIn(TMPDIR)]);
    await Promise.all([lasting.kill(), linked.kill()]);
    const moved = join(tempFolder(), 'moved');
    renameSync(linked.dir, moved);
    symlinkSync(moved, linked.dir);
    await sweep(TMPDIR);
    expect([lasting, linked].map(({ dir }) => existsSync(join(dir, 'rookery.db')))).toEqual([true, true]);
  });
});
