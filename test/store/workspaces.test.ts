import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import Database from 'better-sqlite3';
import { Runtime, Workspace } from 'rookery';
import { MemoryStore } from 'rookery/testing';
import { describe, expect, test } from 'vitest';
import { failure, startFleet } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';
import { EPHEMERAL, runHost } from './child.js';
import { open } from './open.js';

const contents = (messages) => messages.map(({ content }) => content);

test.each([
  ['ephemeral', () => Workspace.ephemeral()],
  ['dir', () => Workspace.dir(tempFolder())],
  ['stateless', () => Workspace.stateless(new MemoryStore())],
])('a conversation goes on in the %s workspace', async (_, workspace) => {
  const { runtime, mock } = await startFleet({ workspace: workspace() });
  const agent = runtime.agent({ id: 'ann' });
  for (const message of ['one', 'two']) await agent.run(message, { session: '../鴉 🐦' });
  expect(contents(mock.requests[1].body.messages)).toEqual(['one', 're: one', 'two']);
  expect(contents(await agent.sessions.messages('../鴉 🐦'))).toEqual(['one', 're: one', 'two', 're: two']);
});

test.each([
  ['dir', () => Workspace.dir(pathToFileURL(join(tempFolder(), 'not', 'made yet')))],
  ['stateless', () => Workspace.stateless(new MemoryStore())],
])('sessions in the %s workspace outlive the runtime', async (_, makeWorkspace) => {
  const workspace = makeWorkspace();
  const first = await startFleet({ workspace });
  await first.runtime.agent({ id: 'ann' }).run('one', { session: 's' });
  await first.runtime.close();

  const { runtime, mock } = await startFleet({ workspace });
  const agent = runtime.agent({ id: 'ann' });
  await agent.run('other', { session: 't' });
  await agent.run('two', { session: 's' });
  expect(contents(mock.requests[1].body.messages)).toEqual(['one', 're: one', 'two']);
});

test.each([
  [() => Workspace.dir(''), /path/],
  [() => Workspace.dir(undefined), /path/],
  [() => Workspace.dir('a\0b'), /path/],
  [() => Workspace.dir(new URL('mailto:ann')), /local folder/],
  [() => Workspace.stateless(undefined), /lacks append/],
  [() => Workspace.stateless(Object.assign(new MemoryStore(), { purge: 1 })), /lacks purge\./],
])('%s is refused', async (build, message) => {
  expect(await failure(build)).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringMatching(message) });
});

test('the main thread never loads SQLite, and a stateless runtime has no store thread or file', async () => {
  const TMPDIR = tempFolder();
  const report = `
    await agent.run('hi');
    const { createRequire } = await import('node:module');
    console.log(Object.keys(createRequire(process.cwd() + '/').cache).some((file) => file.includes('sqlite')));
    console.log((await import('node:fs')).readdirSync(process.env.TMPDIR).length);`;
  expect(await runHost(EPHEMERAL, report, { TMPDIR })).toMatchObject({ status: 0, stdout: 'false\n1\n' });
  const stateless = "Workspace.stateless(new (await import('rookery/testing')).MemoryStore())";
  const env = { TMPDIR, STORE_DOWN_WHILE: TMPDIR };
  expect(await runHost(stateless, report, env)).toMatchObject({ status: 0, stdout: 'false\n0\n' });
});

describe('the folder', () => {
  test('is private', async () => {
    const dir = join(tempFolder(), 'workspace');
    const { runtime } = await startFleet({ workspace: Workspace.dir(dir) });
    await runtime.agent({ id: 'ann' }).run('hi');
    const modeOf = (name) => (statSync(join(dir, name)).mode & 0o777).toString(8);
    expect(Object.fromEntries(['.', ...readdirSync(dir)].map((name) => [name, modeOf(name)]))).toEqual({
      '.': '700',
      'rookery.db': '600',
      'rookery.db-wal': '600',
      'rookery.lock': '600',
      'rookery.owner': '600',
    });
  });

  test('cannot be a file', async () => {
    const file = join(tempFolder(), 'file');
    writeFileSync(file, '');
    expect(await failure(Runtime.start({ workspace: Workspace.dir(file) }))).toMatchObject({
      code: 'STORE_FAILED',
      message: expect.stringContaining('writable folder'),
    });
  });
});

describe('a file that this version cannot read is refused and left as it was', () => {
  const edit = (sql) => (file) => new Database(file).exec(sql).close();

  test.each([
    ['newer', edit('PRAGMA user_version = 2'), /format version 2.*Upgrade/],
    [
      'newer, with a log left by a crash',
      (file) => {
        const live = join(tempFolder(), 'live.db');
        copyFileSync(file, live);
        const db = new Database(live).exec('PRAGMA user_version = 2; PRAGMA wal_checkpoint; CREATE TABLE more (x)');
        for (const suffix of ['', '-wal']) copyFileSync(live + suffix, file + suffix);
        db.close();
      },
      /format version 2/,
    ],
    ["another program's", edit('PRAGMA application_id = 7'), /not a Rookery store/],
    ['not a database', (file) => writeFileSync(file, 'my notes'), /not a Rookery store/],
    ['cut short', (file) => truncateSync(file, 5000), /malformed.*backup/],
    ['overwritten', (file) => writeFileSync(file, readFileSync(file).fill(7, 100)), /malformed.*backup/],
  ])('%s', async (_, spoil, message) => {
    const dir = tempFolder();
    const workspace = Workspace.dir(dir);
    await (await Runtime.start({ workspace })).close();
    spoil(join(dir, 'rookery.db'));
    const snapshot = () => readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), 'base64')]);
    const before = snapshot();
    // The second attempt shows that the first let go of the lock.
    for (let attempt = 0; attempt < 2; attempt++) {
      const error = await failure(Runtime.start({ workspace }));
      expect(error).toMatchObject({ code: 'STORE_FAILED', message: expect.stringMatching(message) });
    }
    expect(snapshot()).toEqual(before);
  });
});

test('a read past the history limit is refused, and a shorter one is not', async () => {
  const { store } = await open(Workspace.ephemeral());
  const record = 'x'.repeat(16 * 2 ** 20 + 1);
  for (let seq = 0; seq < 8; seq++) await store.append('ann', 's', seq, [record]);
  expect(await failure(store.read('ann', 's', 0))).toMatchObject({ code: 'TOO_LARGE' });
  expect((await store.read('ann', 's', -1)).from).toBe(7);
});

describe('a purge', () => {
  function plant(...parts) {
    mkdirSync(join(...parts), { recursive: true });
    writeFileSync(join(...parts, 'file'), '');
    return join(...parts, 'file');
  }

  test("leaves none of the agent's text in the files", async () => {
    const dir = tempFolder();
    const { runtime } = await startFleet({ workspace: Workspace.dir(dir) });
    await runtime.agent({ id: 'ann' }).run('forget me');
    await runtime.agent({ id: 'bob' }).run('keep me');
    await runtime.removeAgent('ann', { purge: true });
    const bytes = ['rookery.db', 'rookery.db-wal'].map((name) => readFileSync(join(dir, name), 'latin1')).join();
    expect([bytes.includes('forget me'), bytes.includes('keep me')]).toEqual([false, true]);
  });

  test('spares a folder in the home, even one named through a link', async () => {
    const workspace = await open(Workspace.dir(tempFolder()));
    const home = workspace.homeDir('ann');
    const files = [plant(home, 'a', 'work'), plant(home, 'a', 'work2'), plant(home, 'a'), plant(`${home}e`)];
    const link = join(tempFolder(), 'link');
    symlinkSync(join(home, 'a', 'work'), link);
    await workspace.purge('ann', [link, join(home, 'missing')]);
    expect(files.map(existsSync)).toEqual([true, false, false, true]);
  });

  test('spares a folder that holds the home', async () => {
    const project = tempFolder();
    const workspace = await open(Workspace.dir(join(project, 'state')));
    const file = plant(workspace.homeDir('ann'));
    await workspace.purge('ann', [project]);
    expect(existsSync(file)).toBe(true);
  });

  test('follows no link out', async () => {
    const outside = tempFolder();
    const files = [plant(outside), plant(outside, 'ann')];
    const workspace = await open(Workspace.dir(tempFolder()));
    plant(workspace.homeDir('ann'));
    symlinkSync(outside, join(workspace.homeDir('ann'), 'link'));
    symlinkSync(outside, workspace.homeDir('bob'));
    for (const id of ['ann', 'bob']) await workspace.purge(id, []);
    expect(readdirSync(join(workspace.dir, 'agents'))).toEqual([]);

    const linked = await open(Workspace.dir(tempFolder()));
    symlinkSync(outside, join(linked.dir, 'agents'));
    await linked.purge('ann', []);
    expect(files.map(existsSync)).toEqual([true, true]);
  });
});

describe("a host's store", () => {
  test.each([
    ['rejects', () => Promise.reject(new Error('database is down')), /append failed: database is down/],
    ['throws', () => JSON.parse('{'), /append failed: .*JSON/],
    ['forgets to return', async () => {}, /must be a boolean/],
    ['returns what cannot be cloned', async () => ({ release() {} }), /must be a boolean/],
  ])('that %s fails that turn alone', async (_, fault, message) => {
    const store = new MemoryStore();
    const append = store.append.bind(store);
    store.append = (...args) => (args[1] === 'bad' ? fault() : append(...args));
    const { runtime } = await startFleet({ workspace: Workspace.stateless(store) });
    const agent = runtime.agent({ id: 'ann' });
    const [error, { reply }] = await Promise.all([failure(agent.run('hi', { session: 'bad' })), agent.run('hi')]);
    expect(error).toMatchObject({ code: 'STORE_FAILED', message: expect.stringMatching(message) });
    expect(reply).toBe('re: hi');
  });
});
