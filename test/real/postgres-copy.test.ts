import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Workspace } from 'rookery';
import postgresModule from 'rookery/postgres';
import { expect, test } from 'vitest';
import { open } from '../store/open.js';
import { startFleet } from '../support/fleet.js';
import { sharedPostgres } from '../support/postgres.js';
import { startNode, tempFolder } from '../support/process.js';

const postgres = sharedPostgres();
const ALL = { limit: 10_000 };

/** A folder that `fill` has written to, and an empty schema. */
async function prepare(fill) {
  const [folder, schema] = [tempFolder(), postgres.newSchema()];
  const url = `${postgres.server.url}?schema=${schema}`;
  const workspace = await open(Workspace.dir(folder));
  const filled = await fill(workspace.store);
  await workspace.close();
  const start = (dir = folder) => startNode(['dist/cli.js', 'copy', dir, '--store', url]);
  return { folder, url, filled, start, copy: (dir?) => start(dir).ended, target: await postgres.open({ schema }) };
}

async function contentsOf(store) {
  const ofAgent = async (agent) => {
    const sessions = await store.listSessions(agent, ALL);
    const transcripts = await Promise.all(sessions.map(({ id }) => store.read(agent, id, 0)));
    return { sessions, transcripts, records: await store.listRecords(agent, 'c', ALL) };
  };
  return Promise.all(['ann', 'bob', ''].map(ofAgent));
}

test('sessions arrive with their times, and keyed records too, and a second run changes nothing', async () => {
  const { copy, target, filled } = await prepare(async (store) => {
    await Promise.all(Array.from({ length: 1200 }, (_, n) => store.append('ann', `${n}`, 0, [`鴉\0${n}`])));
    await store.append('ann', '0', 1, ['later']);
    await store.append(
      'bob',
      'long',
      0,
      [...'abcde'].map((letter) => letter.repeat(600_000)),
    );
    for (const owner of ['ann', '']) await store.putRecord(owner, 'c', 'k\0', `of ${owner}`);
    return contentsOf(store);
  });

  for (const counts of [
    /Sessions: 1201 copied, 0 .*\nKeyed records: 2 copied/,
    /: 0 copied, 1201 .*\n.*: 0 copied, 2 /,
  ]) {
    expect(await copy()).toMatchObject({ status: 0, stderr: '', stdout: expect.stringMatching(counts) });
    expect(await contentsOf(target)).toEqual(filled);
  }
});

test('a conversation goes on in Postgres, and what stays behind is named', async () => {
  const { folder, url, copy } = await prepare(() => {});
  const before = await startFleet({ workspace: Workspace.dir(folder) });
  await before.runtime.agent({ id: 'ann' }).run('one', { session: 's' });
  await before.runtime.close();
  for (const path of ['agents/ann', 'modules/memory']) mkdirSync(join(folder, path), { recursive: true });
  const { stdout } = await copy();
  expect(stdout).toContain(`${folder}/agents (agents' home folders)\n  ${folder}/modules (modules' own files)`);

  const { runtime, mock } = await startFleet({ modules: [postgresModule({ url })] });
  await runtime.agent({ id: 'ann' }).run('two', { session: 's' });
  expect(mock.requests[0].body.messages.map(({ content }) => content)).toEqual(['one', 're: one', 'two']);
  expect(await copy()).toMatchObject({ status: 0, stdout: expect.stringContaining('0 copied, 1 already there') });
});

test('a copy that is killed in the middle of a session is finished by the next', async () => {
  const records = Array.from({ length: 60 }, (_, n) => `${n}`.padEnd(400_000, '.'));
  const { start, copy, target, filled } = await prepare(async (store) => {
    await store.append('ann', 's', 0, records);
    return store.listSessions('ann', ALL);
  });
  const length = async () => (await target.read('ann', 's', Infinity)).from;
  const { child, ended } = start();
  await expect.poll(length, { interval: 1, timeout: 20_000 }).toBeGreaterThan(0);
  child.kill('SIGKILL');
  await ended;
  expect(await length()).toBeLessThan(records.length);

  expect((await copy()).status).toBe(0);
  expect((await target.read('ann', 's', 0)).records.join() === records.join()).toBe(true);
  expect(await target.listSessions('ann', ALL)).toEqual(filled);
});

test('what differs in Postgres, or does not fit, is reported and left, and the rest is copied', async () => {
  const { copy, target } = await prepare(async (store) => {
    for (const id of ['clash', 'free']) await store.append('ann', id, 0, ['same', 'folder', 'more']);
    for (const key of ['clash', 'k'.repeat(3000)]) await store.putRecord('ann', 'c', key, 'folder');
  });
  await target.append('ann', 'clash', 0, ['same', 'postgres']);
  await target.putRecord('ann', 'c', 'clash', 'postgres');
  const { status, stdout, stderr } = await copy();

  expect(status).toBe(1);
  expect(stdout).toMatch(/Sessions: 1 copied, 0 already there, 1 NOT copied.\nKeyed records: .* 2 NOT copied/);
  for (const notice of ["Session 'clash' of agent 'ann'", "Record 'clash' in 'c'", 'Use a shorter key']) {
    expect(stderr).toContain(notice);
  }
  expect((await target.read('ann', 'clash', 0)).records).toEqual(['same', 'postgres']);
  expect(await target.getRecord('ann', 'c', 'clash')).toBe('postgres');
});

test('a folder that is in use, or is no workspace, is refused', async () => {
  const { folder, copy, target } = await prepare((store) => store.append('ann', 's', 0, ['a']));
  await open(Workspace.dir(folder));
  expect(await copy()).toMatchObject({ status: 1, stderr: expect.stringContaining('WORKSPACE_LOCKED') });
  expect(await target.listSessions('ann', ALL)).toEqual([]);

  const empty = tempFolder();
  expect(await copy(empty)).toMatchObject({ status: 2, stderr: expect.stringContaining('is not a workspace') });
  expect(readdirSync(empty)).toEqual([]);
});
