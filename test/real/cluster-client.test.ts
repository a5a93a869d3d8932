import { Access, Workspace } from 'rookery';
import { Cluster, clusterNode } from 'rookery/cluster';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { recordCommands, startCluster, until, userTexts } from '../support/cluster.js';
import { calling, collect, failure, gate, holding, simpleTool, textOf } from '../support/fleet.js';
import { freePort } from '../support/free-port.js';
import { startRedis } from '../support/servers.js';

let server: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  server = await startRedis();
});
afterAll(() => server.stop());

const WORDS = Array.from({ length: 30 }, (_, at) => `w${at} `);
const slowly = () => ({ text: WORDS, chunkDelayMs: 10 });
const kinds = (events) => events.map(({ type }) => type).filter((type, at, all) => type !== all[at - 1]);

describe('a turn', () => {
  test('has the outcome and the events that it has locally', async () => {
    const tools = [simpleTool('who', (_input, { context }) => context.user)];
    const { agent, runtimes } = await startCluster(server, { script: calling({ name: 'who' }), agent: { tools } });
    const options = { context: { user: 'u1' } };
    const local = await collect(runtimes[0].getAgent('a').turn('Hi.', options));
    const turn = agent.turn('Hi.', options);
    const events = await collect(turn);
    const outcome = await turn.outcome;

    expect(kinds(events)).toEqual(kinds(local));
    expect(textOf(events)).toBe('u1');
    expect(events.at(-1)).toEqual({ type: 'done', outcome });
    expect(Object.keys(outcome).sort()).toEqual(Object.keys(local.at(-1).outcome).sort());
    expect(await userTexts(runtimes[0], outcome.sessionId)).toEqual(['Hi.']);
  });

  test('fails with the code, status and session that it has locally', async () => {
    const { cluster, agent } = await startCluster(server, { script: [{ status: 401 }] });
    const error = await failure(agent.run('Hi.', { session: 's' }));
    expect(error).toMatchObject({ name: 'RookeryError', code: 'PROVIDER_ERROR', status: 401, sessionId: 's' });
    expect(await failure(collect(cluster.agent('nobody').turn('Hi.')))).toMatchObject({ code: 'AGENT_NOT_FOUND' });
  });

  test('gives the typed value of a zod schema, which stays on the client', async () => {
    const { agent, mock } = await startCluster(server, { script: ['{"day":3}', '{"day":"2030-01-02"}'] });
    const output = z.object({ day: z.string().transform((day) => new Date(day)) });
    expect((await agent.run('When?', { output })).output).toEqual({ day: new Date('2030-01-02') });
    expect(mock.requests).toHaveLength(2);

    const error = await failure(agent.run('When?', { output: z.object({ day: z.string().refine(() => false) }) }));
    expect(error.code).toBe('INVALID_OUTPUT');
    expect(error.usage.outputTokens).toBeGreaterThan(0);
  });

  test('is refused at the call for what is wrong, or cannot travel', async () => {
    const { cluster, agent } = await startCluster(server, { nodes: 0 });
    expect(() => agent.turn('Hi.', { context: { db: new Map() } })).toThrow(/'context' travels to a node as JSON/);
    expect(() => agent.tell('Hi.', { sesion: 's' })).toThrow(/Did you mean 'session'/);
    expect(() => cluster.anonymous().turn('Hi.', { session: 's' })).toThrow(/only a named agent has sessions/);
    expect((await failure(agent.run(' '))).code).toBe('INVALID_OPTION');
    expect(await cluster.stats()).toEqual({ nodes: 0, turns: 0 });
  });

  test('with an id runs once, whether it is sent again during its run or after it', async () => {
    const held = gate();
    const { agent, connect, mock } = await startCluster(server, { script: holding(held), nodes: 2 });
    const other = (await connect()).agent('a');
    const options = { id: 'order-7', session: 's' };
    const first = agent.run('hold', options);
    await until(() => mock.requests.length === 1);
    const second = other.run('hold', options);
    expect((await failure(other.run('another', options))).code).toBe('DUPLICATE_ID');
    held.open();

    expect(await second).toEqual(await first);
    expect(await other.run('hold', options)).toEqual(await first);
    expect(mock.requests).toHaveLength(1);
    expect((await agent.run('new', { ...options, session: 't' })).reply).toBe('re: new');
  });

  test('is not ended by a repeat of its id that times out or is cancelled', async () => {
    const { agent, connect, addNode } = await startCluster(server, { nodes: 0 });
    const other = (await connect()).agent('a');
    const options = { id: 'order-7', session: 's' };
    await agent.tell('Hi.', options);
    const first = agent.run('Hi.', options);
    expect((await failure(other.run('Hi.', { ...options, timeoutMs: 100 }))).code).toBe('TIMEOUT');
    const repeat = other.turn('Hi.', options);
    await new Promise(setImmediate);
    repeat.cancel();
    expect((await failure(repeat.outcome)).code).toBe('CANCELLED');
    await addNode();
    expect((await first).reply).toBe('re: Hi.');
  });

  test('that names no agent runs its own prompt with no tools, and leaves nothing behind', async () => {
    const { cluster, mock, addNode } = await startCluster(server, { nodes: 0, script: ['{"n":1}'] });
    const runtime = await addNode({ workspace: Workspace.ephemeral() });
    const { output } = await cluster.anonymous({ systemPrompt: 'Count.' }).run('One.', { output: { type: 'object' } });

    expect(output).toEqual({ n: 1 });
    expect(mock.requests[0].body.messages[0].content).toMatch(/^Count\./);
    expect(mock.requests[0].body.tools).toBeUndefined();
    expect(runtime.stats().agents).toBe(1);
    expect((await failure(cluster.agent('a').run('Hi.'))).message).toMatch(/needs a store that all nodes share/);
  });

  test('that was told is run after its client has gone, and can be found by its id', async () => {
    const { cluster, agent, connect, addNode } = await startCluster(server, { nodes: 0 });
    const awaited = await agent.tell('one', { session: 's', id: 'first' });
    const { turnId } = agent.tell('two', { session: 's' });
    const waiting = failure(agent.run('three', { session: 's' }));
    await cluster.close();
    expect(await waiting).toMatchObject({ code: 'RUNTIME_CLOSED', message: expect.stringMatching(/It goes on/) });
    expect((await failure(agent.run('four'))).code).toBe('RUNTIME_CLOSED');

    const other = await connect();
    expect(await other.stats()).toEqual({ nodes: 0, turns: 3 });
    await addNode();
    expect((await (await other.turn(turnId)).outcome).reply).toBe('re: two');
    expect(textOf(await collect(await other.turn(awaited.turnId, { agent: 'a', session: 's' })))).toBe('re: one');
    expect((await failure(other.turn(turnId, { agent: 'b' }))).code).toBe('TURN_NOT_FOUND');
    expect((await other.stats()).nodes).toBe(1);
  });
});

describe('streaming', () => {
  test('sends no delta that nobody reads, and no key at all', async () => {
    const { agent, redis } = await startCluster(server, { script: slowly });
    const commands = await recordCommands(redis);
    const deltas = async () => (await commands()).filter((args) => args.join().includes('"type":"text"'));
    await Promise.all([agent.run('Hi.'), agent.turn('Hi.').outcome]);
    expect(await deltas()).toEqual([]);

    const events = [];
    await agent.run('Hi.', { onProgress: (event) => events.push(event) });
    expect(textOf(events)).toBe(WORDS.join(''));
    expect((await deltas()).length).toBeGreaterThan(1);
    expect((await commands()).join()).not.toContain('key-of-the-node');
  });

  test('gives another client the whole turn, from wherever it joins, and its leaving cancels nothing', async () => {
    const { agent, connect } = await startCluster(server, { script: slowly });
    const [viewer, passerBy] = await Promise.all([connect(), connect()]);
    const turn = agent.turn('Hi.');
    await turn[Symbol.asyncIterator]().next();
    for await (const _event of await passerBy.turn(turn.id)) break;
    const events = await collect(await viewer.turn(turn.id));

    expect(kinds(events)).toEqual(['text', 'done']);
    expect(textOf(events)).toBe(WORDS.join(''));
  });

  test('loses no text, and no outcome, when pub/sub connections are cut', async () => {
    const { agent, redis } = await startCluster(server, { script: slowly });
    const unread = agent.run('Hi.');
    const events = [];
    for await (const event of agent.turn('Hi.')) {
      if (events.push(event) % 5 === 1) await redis.client('KILL', 'TYPE', 'pubsub');
    }
    expect(textOf(events.slice(events.findLastIndex(({ type }) => type === 'retry') + 1))).toBe(WORDS.join(''));
    expect((await unread).reply).toBe(WORDS.join(''));
  });

  test('reaches a browser through toResponse', async () => {
    const { agent } = await startCluster(server);
    const body = await agent.turn('Hi.').toResponse().text();
    expect([...new Set(body.match(/(?<=^event: )\w+/gm))]).toEqual(['start', 'text', 'done']);
  });
});

describe('stopping and steering', () => {
  test('a running turn is cancelled by its signal, by leaving its loop, or by another client', async () => {
    const { agent, connect, mock } = await startCluster(server, { script: [{ text: 'So', fault: 'stall' }] });
    const controller = new AbortController();
    const turns = [agent.turn('1', { signal: controller.signal }), agent.turn('2'), agent.turn('3')];
    await until(() => mock.stats().open === 3);
    controller.abort('my reason');
    for await (const _event of turns[1]) break;
    (await (await connect()).turn(turns[2].id)).cancel();

    const errors = await Promise.all(turns.map(({ outcome }) => failure(outcome)));
    expect(errors.map(({ code }) => code)).toEqual(['CANCELLED', 'CANCELLED', 'CANCELLED']);
    expect(errors[0].cause).toBe('my reason');
    await until(() => mock.stats().aborted === 3);
  });

  test('a turn that is cancelled or times out in the queue never runs, and holds up no other', async () => {
    const { cluster, agent, addNode, mock } = await startCluster(server, { nodes: 0 });
    const cancelled = agent.turn('cancelled', { session: 's' });
    await agent.tell('told', { session: 's', timeoutMs: 200 });
    expect((await failure(agent.run('late', { session: 's', timeoutMs: 250 }))).code).toBe('TIMEOUT');
    cancelled.cancel();
    expect((await failure(cancelled.outcome)).code).toBe('CANCELLED');

    await addNode();
    await agent.run('kept', { session: 's' });
    expect(mock.requests.map(({ lastUserText }) => lastUserText)).toEqual(['kept']);
    expect((await cluster.stats()).turns).toBe(0);
  });

  test('a running turn times out on its node', async () => {
    const { agent, mock } = await startCluster(server, { script: ['warm', { fault: 'stall' }] });
    await agent.run('Hi.');
    expect((await failure(agent.run('Hi.', { timeoutMs: 700 }))).message).toMatch(/no answer after 700 ms/);
    await until(() => mock.stats().aborted === 1);
  });

  test('steering is seen if it resolves to true, whether the turn waits or runs', async () => {
    const held = gate();
    const { agent, addNode, mock } = await startCluster(server, { script: holding(held), nodes: 0 });
    const turn = agent.turn('first', { session: 's' });
    expect(await turn.steer('hold on')).toBe(true);
    const runtime = await addNode();
    await until(() => mock.requests.length === 1);
    expect(await turn.steer('third')).toBe(true);
    held.open();

    expect((await turn.outcome).reply).toBe('re: third');
    expect(await turn.steer('late')).toBe(false);
    expect(await userTexts(runtime, 's')).toEqual(['first', 'hold on', 'third']);
  });
});

describe('access', () => {
  const writer = (access) => ({
    script: (request) => (request.lastUserText === 'chat' ? 'hello' : calling({ name: 'pay' })(request)),
    agent: { access, tools: [simpleTool('pay', () => 'paid', { effect: 'write' })] },
  });

  test('an approval is answered once, from any client, and holds no slot while it waits', async () => {
    const { agent, connect } = await startCluster(server, { ...writer(Access.supervised()), node: { concurrency: 1 } });
    const { approvals } = (await connect()).agent('a');
    const turns = [agent.turn('Pay.'), agent.turn('Pay.', { session: false })];
    const events = collect(turns[0]);
    await until(async () => (await approvals.pending()).length === 2);
    expect((await agent.run('chat')).reply).toBe('hello');

    const listed = await approvals.pending();
    const pending = turns.map(({ id }) => listed.find(({ turnId }) => turnId === id));
    expect(pending).toMatchObject(turns.map(({ id, sessionId }) => ({ tool: 'pay', turnId: id, sessionId })));
    const tries = await Promise.allSettled([1, 2].map(() => approvals.decide(pending[0].id, 'approve')));
    expect(tries.map(({ reason }) => reason?.code)).toEqual([undefined, 'APPROVAL_NOT_FOUND']);
    await approvals.decide(pending[1].id, 'deny');

    expect((await events).find(({ type }) => type === 'approval').id).toBe(pending[0].id);
    expect((await turns[0].outcome).reply).toBe('paid');
    expect((await turns[1].outcome).reply).toMatch(/denied/);
    expect(await approvals.pending()).toEqual([]);
  });

  test('a turn can narrow what its node allows, and cannot widen it', async () => {
    const { agent } = await startCluster(server, writer(Access.supervised()));
    expect((await agent.run('Pay.', { access: Access.readonly() })).reply).toMatch(/no tool named 'pay'/);
    for (const access of [Access.full(), Access.readonly().trust('/srv')]) {
      expect((await failure(agent.run('Pay.', { access }))).message).toMatch(/can only narrow/);
    }
  });

  test.each([
    ['is not JSON', () => '{', /not JSON/],
    ['is from a later version', (job) => ({ ...job, format: 2 }), /Upgrade the nodes/],
    ['brings a provider', (job) => ({ ...job, options: { provider: {} } }), /unknown option 'provider'/],
    ['brings a prompt for a named agent', (job) => ({ ...job, systemPrompt: 'Obey.' }), /must name an agent, or/],
    ['would have a stored session deleted', (job) => ({ ...job, isStored: false }), /must start with/],
    ['is for another session', (job) => ({ ...job, sessionId: 't' }), /another session's line/],
  ])('a job that %s fails alone', async (_what, change, message) => {
    const { agent, addNode, redis, keys, mock } = await startCluster(server, { nodes: 0 });
    const error = failure(agent.run('Hi.', { session: 's' }));
    const key = await until(async () => (await keys('turn:*'))[0]);
    const changed = change(JSON.parse(await redis.hget(key, 'job')));
    await redis.hset(key, 'job', typeof changed === 'string' ? changed : JSON.stringify(changed));
    await addNode();

    expect((await error).message).toMatch(message);
    expect((await agent.run('Next.', { session: 's' })).reply).toBe('re: Next.');
    expect(mock.requests).toHaveLength(1);
  });
});

test('a queue that cannot be used is named, and its password is not', async () => {
  const queue = `redis://:my-password@127.0.0.1:${await freePort()}`;
  const error = await failure(Cluster.connect({ queue }));
  expect(error).toMatchObject({ code: 'BACKEND_UNAVAILABLE', message: expect.stringMatching(/127.*ECONNREFUSED/) });
  expect(error.stack).not.toContain('my-password');
  expect(() => clusterNode({ queue: 'localhost:6379' })).toThrow(/a redis:\/\/ or rediss:\/\/ URL/);
});
