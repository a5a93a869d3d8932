import { cpSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Runtime, Workspace } from 'rookery';
import { expect, test } from 'vitest';
import { failure, startFleet } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';
import { inDir, runHost, startHost } from './child.js';

const start = (dir) => Runtime.start({ workspace: Workspace.dir(dir), allowMultiple: true });
const LOCKED = { code: 'WORKSPACE_LOCKED' };

/** Leaves only the lock itself in the way, as when the holder is in another container. */
const hideOwner = (dir) => rmSync(join(dir, 'rookery.owner'));

test('another process is refused until the holder is killed', async () => {
  const dir = tempFolder();
  const holder = await startHost(inDir(dir), "console.log('ready'); stayAlive();");
  await holder.printed('ready');
  expect(await failure(start(dir))).toMatchObject({ ...LOCKED, message: expect.stringContaining(dir) });
  await holder.kill();
  await (await start(dir)).close();
});

test('a refusal in the same process, by any path, does not drop the lock', async () => {
  const dir = tempFolder();
  const link = join(tempFolder(), 'link');
  symlinkSync(dir, link);
  const { runtime } = await startFleet({ workspace: Workspace.dir(dir) });
  expect(await failure(start(link))).toMatchObject(LOCKED);
  hideOwner(dir);
  expect(await failure(start(link))).toMatchObject(LOCKED);
  expect((await runHost(inDir(dir), '')).stderr).toContain('WORKSPACE_LOCKED');
  expect((await runtime.agent({ id: 'ann' }).run('hi')).reply).toBe('re: hi');

  await runtime.close();
  expect(await runHost(inDir(dir), 'await runtime.close()')).toMatchObject({ status: 0, stderr: '' });
  expect(readdirSync(dir)).toEqual(['rookery.db', 'rookery.lock']);
});

test('of runtimes that start together, exactly one gets the folder', async () => {
  const dir = tempFolder();
  const results = await Promise.allSettled([start(dir), start(dir), start(dir)]);
  await Promise.all(results.map(({ value }) => value?.close()));
  expect(results.map(({ reason }) => reason?.code ?? 'open').sort()).toEqual([LOCKED.code, LOCKED.code, 'open']);
});

test("the folder stays taken while its holder's store thread is down", async () => {
  const dir = tempFolder();
  const body = `
    stayAlive();
    (await import('node:fs')).writeFileSync(process.env.STORE_DOWN_WHILE, '');
    await breakStore('exit');
    console.log('down');`;
  const holder = await startHost(inDir(dir), body, { STORE_DOWN_WHILE: join(tempFolder(), 'down') });
  await holder.printed('down');
  expect(await failure(start(dir))).toMatchObject(LOCKED);
});

test('a copy of an open workspace is free', async () => {
  const [dir, copy] = [tempFolder(), tempFolder()];
  const holder = await startHost(
    inDir(dir),
    "await agent.run('hi', { session: 's' }); console.log('ready'); stayAlive();",
  );
  await holder.printed('ready');
  cpSync(dir, copy, { recursive: true });
  const { runtime } = await startFleet({ workspace: Workspace.dir(copy) });
  expect(await runtime.agent({ id: 'ann' }).sessions.messages('s')).toHaveLength(2);
});
