import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Workspace } from 'rookery';
import { expect, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { runNode, tempFolder } from '../support/process.js';
import { bytesUnder, numbered, startMemory } from './support.js';

const startIn = (dir) => startMemory({ workspace: Workspace.dir(dir) });

function runIn(dir, source, flags = []) {
  const script = `
    import { Provider, Runtime, Workspace } from 'rookery';
    import { memory } from 'rookery/memory';
    const memories = memory();
    const provider = Provider.custom({ model: 'unused', generate: () => ({ text: '' }) });
    await Runtime.start({ provider, modules: [memories], workspace: Workspace.dir(${JSON.stringify(dir)}) });
    const remember = (text) => memories.remember({ agent: 'ann', text });
    ${source}`;
  return runNode([...flags, '--input-type=module', '--eval', script]);
}

test('nothing is made until something is remembered', async () => {
  const dir = tempFolder();
  const { runtime, recalled } = await startIn(dir);
  expect(await recalled('ann', 'walnuts')).toEqual([]);
  await runtime.removeAgent('ann', { purge: true });
  expect(existsSync(join(dir, 'modules'))).toBe(false);
});

test('what was remembered survives kill -9, and a later run can purge it', async () => {
  const dir = tempFolder();
  await runIn(
    dir,
    `await Promise.all(['Walnut one', 'Walnut two'].map(remember)); process.kill(process.pid, 'SIGKILL');`,
  );
  const { runtime, recalled } = await startIn(dir);
  expect(await recalled('ann', 'walnuts')).toHaveLength(2);
  await runtime.removeAgent('ann', { purge: true });
  expect(bytesUnder(join(dir, 'modules'))).not.toMatch(/walnut/i);
});

test('a thread that dies is replaced, a write is not doubled, and an idle thread lets the process end', async () => {
  const source = `
    const channel = new BroadcastChannel('memory-faults');
    await remember('first');
    for (const when of ['now', 'after the commit']) {
      await new Promise((resolve) => { channel.onmessage = resolve; channel.postMessage(when); });
      await Promise.all([remember(when), remember(when + ' too')]);
    }
    channel.close();
    console.log((await memories.list({ agent: 'ann' })).memories.length);`;
  const flags = ['--require', './test/memory/thread-faults.cjs'];
  expect(await runIn(tempFolder(), source, flags)).toEqual({ status: 0, stdout: '5\n', stderr: '' });
});

test('purged and forgotten text is gone from the files, among memories that stay', async () => {
  const dir = tempFolder();
  const { runtime, memories, recalled } = await startIn(dir);
  const agents = numbered(10, (index) => `agent-${index}`);
  const kept = await Promise.all(
    numbered(4000, (index) => {
      const agent = agents[Math.floor(Math.abs(Math.sin(index)) * 1e6) % agents.length];
      const text = `${index} ${`secret${agent.at(-1)}x `.repeat(1 + ((index * 37) % (index % 500 ? 40 : 800)))}`;
      return memories.remember({ agent, text, shared: index % 5 ? undefined : 'team' });
    }),
  );
  const leftOf = (agent) => bytesUnder(join(dir, 'modules')).split(`secret${agent.at(-1)}x`).length - 1;
  const [forgetful, survivor, ...purged] = agents;
  for (const agent of purged) {
    expect(leftOf(agent)).toBeGreaterThan(0);
    await runtime.removeAgent(agent, { purge: true });
    expect(leftOf(agent)).toBe(0);
  }
  const unwanted = kept.filter(({ agent }) => agent === forgetful);
  await Promise.all(unwanted.map(({ agent, shared, id }) => memories.forget({ agent, shared, id })));
  expect(leftOf(forgetful)).toBe(0);
  expect(await recalled(survivor, 'secret1x')).toHaveLength(5);

  const size = bytesUnder(join(dir, 'modules')).length;
  await Promise.all(unwanted.map(({ text }) => memories.remember({ agent: 'new', text })));
  await runtime.close();
  expect(bytesUnder(join(dir, 'modules')).length, 'their room is used again').toBeLessThanOrEqual(size);
});

test('a file of another version, or of another kind, is refused and left as it is', async () => {
  const dir = tempFolder();
  const first = await startIn(dir);
  await first.keep('ann', ['Walnuts']);
  await first.runtime.close();
  const file = join(dir, 'modules', 'memory', 'memory.db');
  const newer = readFileSync(file);
  newer.writeInt32BE(2, 60);
  for (const [bytes, message] of [
    [newer, /memory\.db: it has format version 2/],
    [Buffer.from('Not a database'), /memory\.db: it is damaged/],
  ]) {
    writeFileSync(file, bytes);
    const { runtime, recalled } = await startIn(dir);
    const error = await failure(recalled('ann', 'walnuts'));
    expect(error).toMatchObject({ code: 'STORE_FAILED', message: expect.stringMatching(message) });
    await runtime.close();
    expect(readFileSync(file).equals(bytes)).toBe(true);
  }
});
