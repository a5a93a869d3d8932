import { once } from 'node:events';
import { createServer, connect as dial } from 'node:net';
import { Access, Workspace } from 'rookery';
import { MemoryStore } from 'rookery/testing';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { recordCommands, startCluster, until, userTexts } from '../support/cluster.js';
import { calling, collect, echo, failure, gate, holding, simpleTool, textOf } from '../support/fleet.js';
import { startRedis } from '../support/servers.js';

let server: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  server = await startRedis();
});
afterAll(() => server.stop());

const numbers = (length) => Array.from({ length }, (_, at) => String(at));

describe('order', () => {
  test('holds within a session, across nodes and across clients', async () => {
    const { agent, connect, runtimes } = await startCluster(server, { nodes: 3, node: { concurrency: 2 } });
    const agents = [agent, (await connect()).agent('a')];
    const sessions = numbers(8);
    for (const text of numbers(20))
      await Promise.all(sessions.map((session) => agents[text % 2].tell(text, { session })));
    await Promise.all(sessions.flatMap((session) => ['20', '21'].map((text) => agent.run(text, { session }))));

    for (const session of sessions) expect(await userTexts(runtimes[0], session)).toEqual(numbers(22));
    expect(runtimes.filter((runtime) => runtime.stats().completedTurns > 0).length).toBeGreaterThan(1);
  });

  test('a busy session takes one slot, however many of its turns wait', async () => {
    const held = gate();
    const { agent } = await startCluster(server, { script: holding(held), node: { concurrency: 2 } });
    const busy = numbers(50).map((text) => agent.run(`hold ${text}`, { session: 'busy' }));
    expect((await agent.run('other')).reply).toBe('re: other');
    held.open();
    await Promise.all(busy);
  });

  test('one hot session costs Redis the same for each turn', async () => {
    const { agent, redis } = await startCluster(server, { nodes: 2 });
    const commands = await recordCommands(redis);
    const costOf = async (turns) => {
      const before = (await commands()).length;
      await Promise.all(numbers(turns).map((text) => agent.run(text, { session: `s${turns}` })));
      return ((await commands()).length - before) / turns;
    };
    expect(await costOf(200)).toBeLessThan(1.3 * (await costOf(20)));
  });
});

describe('what Redis holds', () => {
  test('is bounded, for all clients together', async () => {
    const { agent, connect } = await startCluster(server, { nodes: 0, client: { maxQueuedTurns: 2 } });
    await Promise.all([agent.tell('1'), agent.tell('2')]);
    expect((await failure((await connect()).agent('a').run('3'))).code).toBe('MAILBOX_FULL');
    const small = await connect({ maxQueuedTurns: 10, maxQueuedBytes: 1000 });
    expect((await failure(small.agent('a').tell('x'.repeat(600)))).message).toMatch(/'maxQueuedBytes' is 1000/);
  });

  test('comes back to a few fixed keys', async () => {
    const { agent, keys, redis, prefix } = await startCluster(server, { client: { keepOutcomesMs: 1000 } });
    const turns = numbers(60).map((text) => agent.turn(text, { session: `s${text % 7}` }));
    await agent.tell('last', { session: false });
    for (const turn of turns.slice(40)) turn.cancel();
    await Promise.allSettled(turns.map(collect));

    const fixed = /:(totals|bells:(id|meta|events|marker|stalled|stalled-check))$/;
    await until(async () => (await keys()).every((key) => fixed.test(key)));
    expect(await redis.hgetall(`${prefix}:totals`)).toEqual({ turns: '0', bytes: '0' });
  });

  test('a turn whose client died before BullMQ heard of it is still run', async () => {
    const { agent, addNode, redis, keys, prefix } = await startCluster(server, { nodes: 0, node: { leaseMs: 600 } });
    const outcome = agent.run('Hi.');
    await until(async () => (await keys('bells:wait')).length > 0 && (await keys('unrung')).length === 0);
    const [line] = await keys('line:*');
    await redis.del(await keys('bells:*'));
    await redis.zadd(`${prefix}:unrung`, Date.now(), `${line.split(':').at(-1)} ticket`);
    await addNode();
    expect((await outcome).reply).toBe('re: Hi.');
  });
});

describe('a node', () => {
  test('that closes hands on the turns that it cannot finish, and their readers are told to start over', async () => {
    const script = [{ text: 'lost ', fault: 'stall' }, 'whole'];
    const { agent, runtimes, addNode } = await startCluster(server, { script });
    const turn = agent.turn('Hi.', { session: 's' });
    const first = await turn[Symbol.asyncIterator]().next();
    await runtimes[0].close({ drainMs: 0 });
    const next = await addNode();
    const events = await collect(turn);

    expect([first.value, events[0]]).toMatchObject([{ text: 'lost ' }, { type: 'retry', step: 0 }]);
    expect(textOf(events)).toBe('whole');
    expect(await next.getAgent('a').sessions.messages('s')).toMatchObject([{ content: 'Hi.' }, { content: 'whole' }]);
  });

  test.each(['s', false])('that takes over does not repeat a write, with session %s', async (session) => {
    const pay = vi.fn(() => new Promise(() => {}));
    const { agent, runtimes, addNode } = await startCluster(server, {
      script: calling({ name: 'pay' }),
      agent: { access: Access.full(), tools: [simpleTool('pay', pay, { effect: 'write' })] },
    });
    const outcome = agent.run('Pay.', { session });
    await until(() => pay.mock.calls.length === 1);
    await runtimes[0].close({ drainMs: 0 });
    const { sessions } = (await addNode()).getAgent('a');

    expect((await outcome).reply).toMatch(/unknown/);
    expect(pay).toHaveBeenCalledOnce();
    await until(async () => (await sessions.list()).length === (session ? 1 : 0));
  });

  test('waits out a store that fails, and gives the stored outcome of a commit whose reply was lost', async () => {
    const store = new MemoryStore();
    const append = store.append.bind(store);
    vi.spyOn(store, 'append')
      .mockRejectedValueOnce(new Error('down'))
      .mockImplementationOnce((...args) => append(...args).then(() => Promise.reject(new Error('reset'))));
    const { agent, addNode, mock } = await startCluster(server, { nodes: 0, script: ['one', 'two', 'three'] });
    const runtime = await addNode({ workspace: Workspace.stateless(store) });

    expect((await agent.run('Hi.', { session: 's' })).reply).toBe('two');
    expect(mock.requests).toHaveLength(2);
    expect(await userTexts(runtime, 's')).toEqual(['Hi.']);
  });

  test('does not start a turn again whose session was deleted during its write', async () => {
    const held = gate();
    const pay = vi.fn(() => held.passed.then(() => 'paid'));
    const { agent, store } = await startCluster(server, {
      script: calling({ name: 'pay' }),
      agent: { access: Access.full(), tools: [simpleTool('pay', pay, { effect: 'write' })] },
    });
    const outcome = agent.run('Pay.', { session: 's' });
    await until(() => pay.mock.calls.length === 1);
    await store.deleteSession('a', 's');
    held.open();

    await expect(outcome).rejects.toMatchObject({ code: 'CANCELLED', message: expect.stringMatching(/deleted/) });
    expect(pay).toHaveBeenCalledOnce();
    expect(await store.listSessions('a', { limit: 1 })).toEqual([]);
  });

  test('warns of a told turn that failed, once for each code', async () => {
    const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    onTestFinished(() => warnings.mockRestore());
    const { cluster, agent } = await startCluster(server, { script: [{ status: 401 }] });
    const nobody = cluster.agent('nobody');
    for (const text of ['1', '2']) nobody.tell(text, { session: 's' });
    await Promise.all([failure(nobody.run('3', { session: 's' })), failure(agent.run('Hi.'))]);
    expect(warnings.mock.calls.map(([text]) => text)).toEqual([expect.stringMatching(/tell.*AGENT_NOT_FOUND/)]);
  });

  test('never fails a turn for the leases that it has lost', async () => {
    const stalls = numbers(4).map(() => ({ fault: 'stall' }));
    const { agent, mock, redis, keys, runtimes } = await startCluster(server, {
      script: [...stalls, 'at last'],
      node: { leaseMs: 500 },
    });
    const outcome = agent.run('Hi.', { session: 's' });
    for (let lost = 0; lost < stalls.length; lost++) {
      await until(async () => mock.requests.length > lost && (await keys('bells:*:lock')).length > 0);
      await redis.del(await keys('bells:*:lock'));
    }
    expect((await outcome).reply).toBe('at last');
    expect(await runtimes[0].getAgent('a').sessions.messages('s')).toHaveLength(2);
  });
});

test('a client that was cut off until its outcomes expired does not have a write run twice', async () => {
  const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warnings.mockRestore());
  const sockets = [];
  const relay = createServer((near) => {
    const far = dial(server.port, '127.0.0.1');
    for (const socket of [near, far]) sockets.push(socket.on('error', () => {}));
    near.pipe(far).pipe(near);
  });
  const cut = () => {
    relay.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(cut);
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const { port } = relay.address();

  const pay = vi.fn(() => 'paid');
  const { connect, addNode, keys } = await startCluster(server, {
    nodes: 0,
    script: calling({ name: 'pay' }),
    agent: { access: Access.full(), tools: [simpleTool('pay', pay, { effect: 'write' })] },
  });
  const agent = (await connect({ queue: `redis://127.0.0.1:${port}`, keepOutcomesMs: 1000 })).agent('a');
  const [stored, unstored] = [agent.run('Pay.', { session: 's' }), failure(agent.run('Pay.', { session: false }))];
  await until(async () => (await keys('turn:*')).length === 2 && (await keys('unrung')).length === 0);
  cut();
  await addNode();
  await until(async () => (await keys('turn:*')).length === 0);
  relay.listen(port, '127.0.0.1');

  expect((await stored).reply).toMatch(/paid/);
  expect(await unstored).toMatchObject({ code: 'TURN_NOT_FOUND', message: expect.stringMatching(/may have run/) });
  expect(pay).toHaveBeenCalledTimes(2);
});

test.each([
  ['with its append-only file', 'yes'],
  ['empty', 'no'],
])('outcomes reach their client when Redis is killed, and comes back %s', async (_how, appendonly) => {
  const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warnings.mockRestore());
  const own = await startRedis({ settings: { appendonly } });
  onTestFinished(() => own.stop());
  const held = gate();
  const { agent, mock, runtimes } = await startCluster(own, { script: holding(held), node: { leaseMs: 2000 } });
  const texts = ['hold', 'second', 'third'];
  const outcomes = texts.map((text) => agent.run(text, { session: 's' }));
  await until(() => mock.requests.length === 1);
  await own.down({ kill: true });
  held.open();
  outcomes.push(agent.run('meanwhile'));
  await own.up();

  const replies = (await Promise.all(outcomes)).map(({ reply }) => reply);
  expect(replies).toEqual([...texts, 'meanwhile'].map((lastUserText) => echo({ lastUserText })));
  expect(await userTexts(runtimes[0], 's')).toEqual(texts);
  expect(warnings.mock.calls.join().includes('append-only file off')).toBe(appendonly === 'no');
});

test('a message to a peer is committed before it is sent, even by a read-only turn that stores nothing', async () => {
  const held = gate();
  const script = async ({ toolResults, lastUserText }) => {
    if (lastUserText !== 'Pass it on.') return 'Noted.';
    if (toolResults.length === 0)
      return { toolCalls: [{ name: 'tell_agent', input: { agent: 'b', message: 'Pay.' } }] };
    await held.passed;
    return 'Told.';
  };
  const { agent, runtimes, store, mock } = await startCluster(server, { script, agent: { peers: ['b'] } });
  runtimes[0].agent({ id: 'b' });
  const outcome = agent.run('Pass it on.', { session: false });
  await until(() => mock.requests.length === 3);
  expect(await store.listSessions('a', { limit: 9 })).toHaveLength(1);
  held.open();
  expect((await outcome).reply).toBe('Told.');
  await until(async () => (await store.listSessions('a', { limit: 9 })).length === 0);
});
