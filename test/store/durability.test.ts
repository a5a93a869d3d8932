import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { diceFor } from '../support/dice.js';
import { tempFolder } from '../support/process.js';
import { EPHEMERAL, hostScript, inDir, runHost, startHost } from './child.js';
import { chatter, contentsOf, deliveriesIn, exchanges, expectKept, reopen } from './deliveries.js';

const KILLS = Number(process.env.KILLS ?? 6);

test(`every delivered outcome survives kill -9 at ${KILLS} moments`, { timeout: KILLS * 20_000 }, async () => {
  const dir = tempFolder();
  const delivered = new Map();
  for (let round = 0; round < KILLS; round++) {
    const host = await startHost(`(console.log('starting'), ${inDir(dir)})`, chatter(round));
    const dice = diceFor('kill', round);
    // One in three dies as it makes the workspace, or recovers it from the last kill. The others die under load.
    const isStarting = round % 3 === 0;
    await host.printed(isStarting ? 'starting' : ' 1\n');
    await sleep(dice.below(isStarting ? 200 : 600));
    const { stdout, stderr, status } = await host.kill();
    expect({ status, stderr }).toEqual({ status: null, stderr: '' });
    for (const [session, turns] of deliveriesIn(stdout)) delivered.set(session, turns);
  }
  await expectKept(dir, delivered);
});

test.each([
  ['dir', () => inDir(tempFolder())],
  ['ephemeral', () => EPHEMERAL],
])('store threads that die under load lose and double nothing, in the %s workspace', async (_, workspace) => {
  const body = `
    const reasons = [];
    let breaking = true;
    runtime.events.on('store-restarted', ({ reason }) => reasons.push(reason));
    const lanes = Array.from({ length: 32 }, async (_, lane) => {
      const session = 's' + lane;
      let turns = 0;
      while (breaking) await agent.run(String(turns++), { session });
      return { turns, contents: (await agent.sessions.messages(session)).map(({ content }) => content) };
    });
    for (const fault of ['exitAfterCommit', 'exit', 'exitAfterCommit', 'throw']) {
      await agent.sessions.messages('answered once the store is up');
      await breakStore(fault);
    }
    breaking = false;
    console.log(JSON.stringify({ lanes: await Promise.all(lanes), reasons }));
    await runtime.close();`;
  const host = await startHost(workspace(), body, { TMPDIR: tempFolder() });
  const { status, stdout, stderr } = await host.ended;
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  const { lanes, reasons } = JSON.parse(stdout);
  expect(reasons).toEqual([...Array(3).fill('it exited with code 3'), 'injected fault']);
  for (const { turns, contents } of lanes) expect(contents).toEqual(exchanges(turns));
  expect(host.mock.requests.length).toBe(lanes.reduce((sum, { turns }) => sum + turns, 0));
});

test('a turn waits out replacements that cannot start, and keeps the process alive meanwhile', async () => {
  const body = `
    const { rmSync, writeFileSync } = await import('node:fs');
    writeFileSync(process.env.STORE_DOWN_WHILE, '');
    const alive = stayAlive();
    await breakStore('exit');
    clearInterval(alive);
    let failures = 0;
    runtime.events.on('store-restarted', () => ++failures === 3 && rmSync(process.env.STORE_DOWN_WHILE));
    console.log((await agent.run('hi')).reply, failures);`;
  const result = await runHost(inDir(tempFolder()), body, { STORE_DOWN_WHILE: join(tempFolder(), 'down') });
  expect(result).toMatchObject({ status: 0, stdout: 're: hi 3\n' });
});

test('a runtime whose store thread is down still closes', async () => {
  const body = `
    await agent.run('hi');
    (await import('node:fs')).writeFileSync(process.env.STORE_DOWN_WHILE, '');
    const alive = stayAlive();
    await breakStore('exit');
    clearInterval(alive);
    await runtime.close();
    console.log('closed');`;
  const result = await runHost(inDir(tempFolder()), body, { STORE_DOWN_WHILE: join(tempFolder(), 'down') });
  expect(result).toMatchObject({ status: 0, stdout: 'closed\n' });
});

test('a store thread that cannot start fails the start', async () => {
  const dir = tempFolder();
  const { stderr } = await runHost(inDir(dir), '', { STORE_DOWN_WHILE: dir });
  expect(stderr).toMatch(/did not start: injected start-up fault.*STORE_FAILED/s);
});

test('a limit on the size of files fails the turn that does not fit, and no other', async () => {
  const dir = tempFolder();
  const { args } = await hostScript(
    inDir(dir),
    `const attempt = (message, session) => agent.run(message, { session }).then(() => 'ok', ({ code }) => code);
    const small = async (session) => {
      const results = new Set();
      for (let turn = 0; turn < 20; turn++) results.add(await attempt(String(turn), session));
      return [...results];
    };
    const together = await Promise.all([attempt('x'.repeat(2 ** 21), 'large'), ...['a', 'b', 'c'].map(small)]);
    // Enough commits to fill the log several times over.
    for (const session of 'defgh') together.push(await small(session));
    console.log(together.join());
    await runtime.close();`,
  );
  // No file may pass 512 KiB.
  const limited = ['-c', 'ulimit -f 512 && exec "$@"', 'bash', process.execPath, ...args];
  const { stdout } = await promisify(execFile)('bash', limited, { env: { PATH: process.env.PATH } });
  expect(stdout).toBe(`STORE_FAILED${',ok'.repeat(8)}\n`);

  const agent = await reopen(dir);
  expect(await contentsOf(agent, 'large')).toEqual([]);
  for (const session of 'abcdefgh') expect(await contentsOf(agent, session)).toEqual(exchanges(20));
});
