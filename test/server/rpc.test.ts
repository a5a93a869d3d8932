import { Validator } from '@cfworker/json-schema';
import { Access, operation } from 'rookery';
import { describe, expect, test } from 'vitest';
import { calling, collect, failure, gate, holding, simpleTool } from '../support/fleet.js';
import { eventsOf, startServer } from '../support/server.js';

const request = (id, method, params?) => ({ jsonrpc: '2.0', id, method, params });

describe('JSON-RPC 2.0', () => {
  test.each([
    ['{"jsonrpc": "2.0", "method"', null, -32700],
    ['', null, -32700],
    ['[]', null, -32600],
    ['1', null, -32600],
    [{ jsonrpc: '2.0', method: 1, params: 'bar' }, null, -32600],
    [{ jsonrpc: '1.0', id: 4, method: 'stats.get' }, 4, -32600],
    [request({}, 'stats.get'), null, -32600],
    ['{"jsonrpc": "2.0", "id": 9007199254740993, "method": "stats.get"}', null, -32600],
    [request(1, 'stats.get', 'text'), 1, -32600],
    [request('a', 'agent.lst'), 'a', -32601],
    [request(null, 'toString'), null, -32601],
    [request(0, 'agent.get', {}), 0, -32602],
    [request(1, 'agent.get', { id: 'Not An Id' }), 1, -32602],
    [request(1, 'agent.get', ['a', 'b']), 1, -32602],
    [request(1, 'agent.get', { id: 'nobody' }), 1, -32000],
    [Array(1001).fill(request(1, 'stats.get')), null, -32600],
  ])('mistake %# gets its code', async (body, id, code) => {
    const { post } = await startServer();
    const response = await post(body);
    expect(response.status).toBe(200);
    expect(await response.json()).toEqual({ jsonrpc: '2.0', id, error: expect.objectContaining({ code }) });
  });

  test('a batch is answered in order, less its notifications, and can use the agent that it makes', async () => {
    const { post } = await startServer();
    const response = await post([
      request(undefined, 'agent.create', { id: 'a', model: null }),
      request(1, 'turn.run', ['a', 'one', 's']),
      request(2, 'turn.run', { agent: 'a', message: 'two', session: 's' }),
      request(undefined, 'no.method'),
      7,
    ]);
    expect(await response.json()).toMatchObject([
      { id: 1, result: { reply: 're: one' } },
      { id: 2, result: { reply: 're: two' } },
      { id: null, error: { code: -32600 } },
    ]);
  });

  test('notifications run, and get no body', async () => {
    const { post, runtime } = await startServer();
    for (const body of [request(undefined, 'agent.create', { id: 'a' }), [request(undefined, 'agent.get', {})]]) {
      const response = await post(body);
      expect([response.status, await response.text()]).toEqual([204, '']);
    }
    expect(runtime.getAgent('a')).toBeDefined();
  });

  test(`what a module throws stays out of the answer`, async () => {
    const handle = () => Promise.reject(new Error('password=hunter2'));
    const broken = operation({ name: 'x.y', description: 'Fails.', effect: 'read', input: {}, output: {}, handle });
    const { rpc } = await startServer({ modules: [{ name: 'x', operations: [broken] }] });
    const error = await failure(rpc('x.y'));
    expect(error).toMatchObject({ rpcCode: -32603, code: 'INTERNAL' });
    expect(error.message).not.toContain('hunter2');
  });
});

test('every operation gives what /schema says that it does', async () => {
  const { runtime, rpc, url } = await startServer({ script: calling({ name: 'pay' }) });
  const schema = await (await fetch(`${url}/schema`)).json();
  expect(await rpc('rpc.discover')).toEqual(schema);
  const untried = new Set(schema.methods.map(({ name }) => name));
  const call = async (name, params?) => {
    const result = await rpc(name, params);
    const method = schema.methods.find((each) => each.name === name);
    expect(new Validator(method.result.schema).validate(result).errors, name).toEqual([]);
    untried.delete(name);
    return result;
  };

  const agent = 'payer';
  runtime.agent({
    id: agent,
    access: Access.supervised(),
    tools: [simpleTool('pay', () => 'paid', { effect: 'write' })],
  });
  const { turnId, sessionId: session } = await call('turn.start', { agent, message: 'Pay.' });
  await expect.poll(async () => (await call('approval.list')).total).toBe(1);
  expect(await call('turn.steer', { agent, turnId, text: 'Quickly.' })).toEqual({ steered: true });
  const [{ id }] = (await call('approval.list', { agent })).approvals;
  await call('approval.decide', { agent, id, decision: 'always' });
  expect((await call('turn.run', { agent, message: 'Again.', session })).reply).toContain('paid');
  expect(await call('turn.cancel', { agent, turnId })).toEqual({ cancelled: false });
  expect((await call('approval.audit', { agent, limit: 1 })).next).toBeDefined();
  await call('session.append', { agent, session, messages: [{ role: 'user', content: 'Note.' }] });
  expect((await call('session.messages', { agent, session, last: 1 })).messages).toEqual([
    { role: 'user', content: 'Note.' },
  ]);
  expect((await call('session.list', { agent })).sessions).toHaveLength(1);
  expect(await call('session.delete', { agent, session })).toEqual({ deleted: true });
  await call('agent.create', { id: 'b' });
  expect((await call('agent.update', { id: 'b', systemPrompt: 'Be brief.' })).systemPrompt).toBe('Be brief.');
  expect((await call('agent.get', { id: agent })).tools).toEqual(['pay']);
  expect(await call('agent.remove', { id: 'b' })).toEqual({ removed: true });
  expect((await call('agent.list')).total).toBe(1);
  expect(await call('stats.get')).toMatchObject({ completedTurns: 2, latencyMs: { p50: expect.any(Number) } });
  expect([...untried]).toEqual([]);
});

test('agent.list pages through a search in order of id', async () => {
  const { runtime, rpc } = await startServer();
  const ids = Array.from({ length: 500 }, (_, at) => `a${(at * 7919) % 500}`);
  for (const id of ids) runtime.agent({ id });
  const expected = ids.filter((id) => id.includes('a1')).sort();
  const listed = [];
  let after: string;
  do {
    const page = await rpc('agent.list', { search: 'A1', limit: 7, after });
    expect(page.total).toBe(expected.length);
    listed.push(...page.agents.map(({ id }) => id));
    after = page.next;
  } while (after);
  expect(listed).toEqual(expected);
});

test('a full fleet answers 429, unless part of a batch was taken', async () => {
  const held = gate();
  const { runtime, post, rpc } = await startServer({ script: holding(held), maxActiveTurns: 1, maxQueuedTurns: 1 });
  runtime.agent({ id: 'a' });
  const turn = request(1, 'turn.run', { agent: 'a', message: 'hold' });
  for (let sent = 0; sent < 2; sent++) await rpc('turn.start', turn.params);
  for (const [body, headers] of [
    [turn],
    [turn, { accept: 'text/event-stream' }],
    [{ ...turn, id: undefined }],
    [[turn]],
  ]) {
    const response = await post(body, { headers });
    expect([response.status, response.headers.get('retry-after')]).toEqual([429, '1']);
  }
  expect((await post([turn, request(2, 'stats.get')])).status).toBe(200);
  held.open();
});

test('a caller that goes away cancels its turn, unless it gave a key to come back with', async () => {
  const held = gate();
  const { runtime, rpc, mock } = await startServer({ script: holding(held) });
  runtime.agent({ id: 'a' });
  const leaving = new AbortController();
  const keyed = { agent: 'a', message: 'hold on', idempotencyKey: 'k' };
  const calls = [{ agent: 'a', message: 'hold' }, keyed].map((params) =>
    failure(rpc('turn.run', params, { signal: leaving.signal })),
  );
  await expect.poll(() => mock.requests.length).toBe(2);
  leaving.abort();
  await Promise.all(calls);
  await expect.poll(() => runtime.stats().failedTurns).toBe(1);
  held.open();
  expect((await rpc('turn.run', keyed)).reply).toBe('re: hold on');
  expect(mock.requests).toHaveLength(2);
});

test('turn.cancel ends a turn that the host sent', async () => {
  const { runtime, rpc } = await startServer({ script: holding(gate()) });
  const turn = runtime.agent({ id: 'a' }).turn('hold');
  expect(await rpc('turn.cancel', { agent: 'a', turnId: turn.id })).toEqual({ cancelled: true });
  expect((await failure(turn.outcome)).code).toBe('CANCELLED');
});

test('a caller that accepts an event stream gets progress, and then the response', async () => {
  const { runtime, post } = await startServer({ script: [{ text: ['one\n\n', 'data: two'], chunkDelayMs: 30 }] });
  runtime.agent({ id: 'a' });
  const response = await post(request(9, 'turn.run', ['a', 'Count.']), { headers: { accept: 'text/event-stream' } });
  const messages = (await collect(eventsOf(response.body))).map(({ data }) => data);
  expect(messages.pop()).toMatchObject({ id: 9, result: { reply: 'one\n\ndata: two' } });
  expect(messages.map(({ params }) => params.event.text).join('')).toBe('one\n\ndata: two');
  expect(messages[0]).toMatchObject({ method: 'progress', params: { id: 9 } });
});

test(`a batch's writes to one session happen in its order`, async () => {
  const { post, rpc, runtime } = await startServer();
  await runtime.agent({ id: 'a' }).run('old', { session: 's' });
  const place = { agent: 'a', session: 's' };
  await post([
    request(1, 'session.delete', place),
    request(2, 'session.append', { ...place, messages: [{ role: 'user', content: 'note' }] }),
    request(3, 'turn.run', { ...place, message: 'new' }),
  ]);
  expect((await rpc('session.messages', place)).messages.map(({ content }) => content)).toEqual([
    'note',
    'new',
    're: new',
  ]);
});

test('steering reaches one session, when several have a turn with the same key', async () => {
  const held = gate();
  const { post, rpc, runtime } = await startServer({ script: holding(held) });
  const { sessions } = runtime.agent({ id: 'a' });
  const start = (session) =>
    request(session, 'turn.start', { agent: 'a', message: 'hold', session, idempotencyKey: '1' });
  const steer = { agent: 'a', turnId: '1', text: 'for bob' };
  const batch = await post([start('ann'), start('bob'), request(3, 'turn.steer', { ...steer, session: 'bob' })]);
  expect((await batch.json())[2].result).toEqual({ steered: true });
  expect((await failure(rpc('turn.steer', steer))).message).toContain(`Give 'session'`);
  held.open();
  await runtime.idle();
  expect(JSON.stringify(await sessions.messages('bob'))).toContain('for bob');
  expect(JSON.stringify(await sessions.messages('ann'))).not.toContain('for bob');
});

test('a result or progress that JSON cannot hold, or progress that comes late, harms no other call', async () => {
  let report = (_event) => {};
  const handle = ({ isEarly }, { onProgress }) => {
    report = onProgress;
    if (isEarly) onProgress({ rows: 1n });
    return { rows: 1n };
  };
  const count = operation({ name: 'x.count', description: 'Counts.', effect: 'read', input: {}, output: {}, handle });
  const { post } = await startServer({ modules: [{ name: 'x', operations: [count] }] });
  const failed = { id: 1, error: { code: -32603 } };
  const batch = await post([request(1, 'x.count'), request(2, 'agent.list')]);
  expect(await batch.json()).toMatchObject([failed, { id: 2, result: { total: 0 } }]);

  const headers = { accept: 'text/event-stream' };
  const streamed = await post(request(1, 'x.count', { isEarly: true }), { headers });
  expect(await collect(eventsOf(streamed.body))).toMatchObject([{ data: failed }]);
  expect(await (await post(request(1, 'x.count'), { headers })).json()).toMatchObject(failed);
  expect(() => report({ late: true })).not.toThrow();
});

test(`a caller's schema whose pattern would never end fails its own turn`, async () => {
  const { rpc, runtime } = await startServer({ script: [JSON.stringify({ name: `${'a'.repeat(60)}!` })] });
  runtime.agent({ id: 'a' });
  const run = (pattern) =>
    rpc('turn.run', { agent: 'a', message: 'Hi', output: { type: 'object', properties: { name: { pattern } } } });
  expect((await failure(run('^(a+)+$'))).message).toContain('Simplify its patterns');
  expect((await run('^a+!$')).output.name).toHaveLength(61);
});
