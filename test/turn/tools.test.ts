import { AsyncLocalStorage } from 'node:async_hooks';
import { Access, tool } from 'rookery';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { assertSendable, calling, failure, gate, roles, simpleTool, startFleet } from '../support/fleet.js';

describe('host tools', () => {
  test('get validated input and their context, in the async context of the caller', async () => {
    const storage = new AsyncLocalStorage();
    const seen = [];
    const lookup = tool({
      name: 'lookup',
      description: 'Finds an order.',
      input: z.object({ id: z.string(), limit: z.number().default(5) }),
      effect: 'read',
      execute: (input, context) => seen.push({ input, ...context, tenant: storage.getStore() }) && { total: 10n },
    });
    const { runtime, mock } = await startFleet({
      script: calling({ name: 'lookup', input: { id: 'A1' } }),
      maxActiveTurns: 1,
    });
    const agent = runtime.agent({ id: 'a', tools: [lookup], actionDir: '/work', toolGroups: [] });
    const context = { connection: new Map() };
    const runs = ['first', 'queued'].map((tenant) =>
      storage.run(tenant, () => agent.run('go', { context, cwd: 'sub' })),
    );
    const [{ reply, sessionId, steps }] = await Promise.all(runs);

    expect(reply).toBe('{"total":"10"}');
    expect(steps).toHaveLength(2);
    expect(seen.map(({ tenant }) => tenant)).toEqual(['first', 'queued']);
    expect(seen[0]).toMatchObject({ input: { id: 'A1', limit: 5 }, agentId: 'a', sessionId, cwd: '/work/sub' });
    expect(seen[0].context).toBe(context);
    expect(seen[0].signal.aborted).toBe(false);
    expect(seen[0].toolCallId).not.toBe(seen[1].toolCallId);
    expect(mock.requests[0].body.tools).toMatchObject([
      { function: { name: 'lookup', description: 'Finds an order.', parameters: { required: ['id'] } } },
    ]);
  });

  test('run side by side, and answer in the order of the calls', async () => {
    const second = gate();
    const tools = [simpleTool('slow', () => second.passed), simpleTool('fast', () => second.open('slow') ?? 'fast')];
    const { runtime } = await startFleet({ script: calling({ name: 'slow' }, { name: 'fast' }) });
    expect((await runtime.agent({ id: 'a', tools }).run('go')).reply).toBe('slow | fast');
  });

  test('that wait for another agent give up their slot, so a full fleet cannot deadlock', async () => {
    const script = (request) => (request.lastUserText === 'inner' ? 'answer' : calling({ name: 'consult' })(request));
    const { runtime } = await startFleet({ script, maxActiveTurns: 2 });
    const inner = runtime.agent({ id: 'inner' });
    const consult = simpleTool('consult', async () => (await inner.run(await 'inner')).reply);
    const outer = runtime.agent({ id: 'outer', tools: [consult] });
    const outcomes = await Promise.all(Array.from({ length: 6 }, () => outer.run('go')));
    expect(outcomes.map(({ reply }) => reply)).toEqual(Array(6).fill('answer'));
    expect(runtime.stats()).toMatchObject({ activeTurns: 0, parkedTurns: 0 });
  });

  test('a write call is in the store before it runs', async () => {
    const save = simpleTool('save', async (_, { sessionId }) => roles(await agent.sessions.messages(sessionId)), {
      effect: 'write',
    });
    const { runtime } = await startFleet({ script: calling({ name: 'save' }) });
    const agent = runtime.agent({ id: 'a', tools: [save], access: Access.full() });
    const { reply, sessionId } = await agent.run('go');

    expect(reply).toBe('["user","assistant"]');
    expect(roles(await agent.sessions.messages(sessionId))).toEqual(['user', 'assistant', 'tool', 'assistant']);
  });

  test('bad calls and tool errors go back to the model', async () => {
    const execute = vi.fn();
    const circular = {};
    circular.self = circular;
    const tools = [
      simpleTool('zod', execute, { input: z.object({ count: z.number() }) }),
      simpleTool('json', execute, { input: { type: 'object', properties: { count: { type: 'number' } } } }),
      simpleTool('throws', () => Promise.reject(new Error('no such order'))),
      simpleTool('hangs', () => gate().passed, { timeoutMs: 20 }),
      simpleTool('circular', () => circular),
    ];
    const expectations = [
      [{ name: 'zod', input: { count: 'one' } }, /count: .*expected number/],
      [{ name: 'json', input: { count: 'one' } }, /count: .*Expected "number"/],
      [{ name: 'zod', arguments: '{"count": 1' }, /not valid JSON/],
      [{ name: 'missing' }, /no tool named 'missing'. The tools are: zod, json/],
      [{ name: 'throws' }, /no such order/],
      [{ name: 'hangs' }, /no result in 20 ms/],
      [{ name: 'circular' }, /the tool ran, but/],
    ];
    const { runtime, mock } = await startFleet({ script: calling(...expectations.map(([call]) => call)) });
    await runtime.agent({ id: 'a', tools }).run('go');

    expect(mock.requests[1].toolResults).toEqual(expectations.map(([, result]) => expect.stringMatching(result)));
    expect(execute).not.toHaveBeenCalled();
  });

  test('a call that was cut off, or that toolChoice forbids, is not run', async () => {
    const execute = vi.fn();
    const cut = { toolCalls: [{ name: 'any', arguments: '{}' }], finishReason: 'length' };
    const { runtime, mock } = await startFleet({ script: [cut, 'done', { toolCalls: [{ name: 'any' }] }, 'done'] });
    const agent = runtime.agent({ id: 'a', tools: [simpleTool('any', execute)] });
    await agent.run('go');
    await agent.run('go', { toolChoice: 'none' });

    expect(mock.requests[1].toolResults[0]).toMatch(/cut off/);
    expect(mock.requests[3].toolResults[0]).toMatch(/no tool may be called/);
    expect(execute).not.toHaveBeenCalled();
  });

  test('a huge result is clipped on a whole character', async () => {
    const { runtime, mock } = await startFleet({ script: [{ toolCalls: [{ name: 'big' }] }, 'done'] });
    await runtime.agent({ id: 'a', tools: [simpleTool('big', () => `x${'😀'.repeat(2 ** 21)}`)] }).run('go');
    const [result] = mock.requests[1].toolResults;
    expect(result.length).toBeLessThan(2 ** 21 + 100);
    expect(result.isWellFormed() && result.endsWith('more characters.]')).toBe(true);
  });
});

describe('STEP_LIMIT', () => {
  test('ends a turn at maxSteps, with its history closed and its usage reported', async () => {
    const execute = vi.fn(() => 'ok');
    const usage = { inputTokens: 10, outputTokens: 1 };
    const { runtime, mock } = await startFleet({
      script: ({ index }) => (index < 3 ? { toolCalls: [{ name: 'next', input: { index } }], usage } : 'done'),
    });
    const agent = runtime.agent({ id: 'a', tools: [simpleTool('next', execute)], maxSteps: 3 });
    const error = await failure(agent.run('go', { session: 's' }));

    expect(error).toMatchObject({ code: 'STEP_LIMIT', usage: { inputTokens: 30, outputTokens: 3 } });
    expect(execute).toHaveBeenCalledTimes(2);
    expect(roles(await agent.sessions.messages('s')).slice(-3)).toEqual(['assistant', 'tool', 'assistant']);
    await agent.run('go on', { session: 's' });
    assertSendable(mock.requests.at(-1).body.messages);
  });

  test.each([
    ['a read with the same result', 'read', () => 'same'],
    ['a write, whatever its result', 'write', () => Math.random()],
  ])('stops a model that repeats %s', async (_, effect, result) => {
    const execute = vi.fn(result);
    const { runtime } = await startFleet({ script: [{ toolCalls: [{ name: 'again' }] }] });
    const agent = runtime.agent({ id: 'a', tools: [simpleTool('again', execute, { effect })], access: Access.full() });

    expect(await failure(agent.run('go'))).toMatchObject({
      code: 'STEP_LIMIT',
      message: expect.stringContaining('repeated'),
    });
    expect(execute).toHaveBeenCalledTimes(4);
  });

  test('lets a model page through results with one call', async () => {
    let page = 0;
    const { runtime } = await startFleet({
      script: ({ index }) => (index < 10 ? { toolCalls: [{ name: 'page' }] } : 'done'),
    });
    expect((await runtime.agent({ id: 'a', tools: [simpleTool('page', () => ++page)] }).run('go')).steps).toHaveLength(
      11,
    );
  });
});
