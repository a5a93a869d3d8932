import { Access, Runtime, Workspace } from 'rookery';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { calling, collect, echo, failure, gate, holding, simpleTool, startFleet, textOf } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';

test('a repeated id gives the first outcome, runs nothing and is not counted twice', async () => {
  const { runtime, mock } = await startFleet({ script: calling({ name: 'pay' }) });
  let payments = 0;
  const tools = [simpleTool('pay', () => `paid ${++payments}`, { effect: 'write' })];
  const agent = runtime.agent({ id: 'a', access: Access.full(), tools });
  const [first, overlapping] = await Promise.all([agent.run('Pay.', { id: 'k' }), agent.run('Pay.', { id: 'k' })]);
  const turn = agent.turn('Pay.', { id: 'k' });

  expect(first).toMatchObject({ reply: 'paid 1', sessionId: 'k' });
  expect(overlapping).toEqual(first);
  expect([turn.id, textOf(await collect(turn))]).toEqual(['k', 'paid 1']);
  expect([payments, mock.requests.length]).toEqual([1, 2]);
  expect(runtime.stats().usage).toEqual(first.usage);
});

test('an id is remembered across later turns, compaction and a restart', async () => {
  const workspace = Workspace.dir(tempFolder());
  const { runtime, provider, mock } = await startFleet({ workspace, provider: { contextTokens: 1000 } });
  const agent = runtime.agent({ id: 'a' });
  const first = await agent.run('first', { session: 's', id: 'k' });
  for (let at = 0; at < 12; at++) await agent.run('word '.repeat(150), { session: 's' });
  expect(JSON.stringify(mock.requests.at(-1).body)).not.toContain('"content":"first"');
  expect(await agent.run('first', { session: 's', id: 'k' })).toEqual(first);
  await runtime.close();

  await using again = await Runtime.start({ provider, workspace });
  const sent = mock.requests.length;
  expect(await again.agent({ id: 'a' }).run('first', { session: 's', id: 'k' })).toEqual(first);
  expect(mock.requests.length).toBe(sent);
});

test('a repeat gives the typed output, or the first failure', async () => {
  const { runtime, mock } = await startFleet({
    script: ({ lastUserText }) => (lastUserText === 'fail' ? { status: 400 } : '```json\n{"n": 4}\n```'),
  });
  const agent = runtime.agent({ id: 'a' });
  const options = { id: 'k', output: z.object({ n: z.number().transform((n) => n * 2) }) };
  const first = await agent.run('Count.', options);
  expect(first.output).toEqual({ n: 8 });
  expect(await agent.run('Count.', options)).toEqual(first);

  const error = await failure(agent.run('fail', { id: 'bad' }));
  const sent = mock.requests.length;
  expect(await failure(agent.run('fail', { id: 'bad' }))).toMatchObject({ code: error.code, message: error.message });
  expect(mock.requests.length).toBe(sent);
});

test('an id belongs to one message, in one session of one agent', async () => {
  const { runtime } = await startFleet({ script: echo });
  const [a, b] = ['a', 'b'].map((id) => runtime.agent({ id }));
  await a.run('one', { id: 'k' });
  expect((await failure(a.run('two', { id: 'k' }))).code).toBe('DUPLICATE_ID');
  expect((await a.run('two', { id: 'k', session: 'other' })).reply).toBe('re: two');
  expect((await b.run('two', { id: 'k' })).reply).toBe('re: two');
  expect((await failure(a.run('one', { id: 'k', session: false }))).code).toBe('INVALID_OPTION');
  expect((await failure(a.run('one', { id: '' }))).code).toBe('INVALID_ID');
  expect(await a.sessions.messages('k')).toHaveLength(2);
});

test('a turn that the runtime closed on runs afresh when it is repeated', async () => {
  const workspace = Workspace.dir(tempFolder());
  const held = gate();
  const { runtime, provider, mock } = await startFleet({ workspace, script: holding(held) });
  const cutOff = failure(runtime.agent({ id: 'a' }).run('hold', { id: 'k' }));
  await expect.poll(() => mock.requests.length).toBe(1);
  await runtime.close({ drainMs: 0 });
  expect((await cutOff).code).toBe('RUNTIME_CLOSED');

  held.open();
  await using again = await Runtime.start({ provider, workspace });
  const agent = again.agent({ id: 'a' });
  expect((await agent.run('hold', { id: 'k' })).reply).toBe('re: hold');
  expect(await agent.sessions.messages('k')).toHaveLength(2);
});

test('a cancel can name the session of an id that several have', async () => {
  const held = gate();
  const { runtime } = await startFleet({ script: holding(held) });
  const agent = runtime.agent({ id: 'a' });
  const [one, two] = ['one', 'two'].map((session) => agent.run('hold', { id: 'k', session }));
  expect(agent.cancel('k', 'one')).toBe(true);
  held.open();
  expect([(await failure(one)).code, (await two).reply]).toEqual(['CANCELLED', 're: hold']);
});
