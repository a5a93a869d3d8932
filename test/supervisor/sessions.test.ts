import * as fc from 'fast-check';
import { Workspace } from 'rookery';
import { MemoryStore } from 'rookery/testing';
import { describe, expect, test, vi } from 'vitest';
import { assertSendable, calling, echo, failure, gate, holding, simpleTool, startFleet } from '../support/fleet.js';
import { runs } from '../support/fuzz.js';

const contents = (messages) => messages.map(({ content }) => content);
const lastSent = (mock) => contents(mock.requests.at(-1).body.messages);

describe('sessions', () => {
  test('an id continues a conversation, belongs to its agent, and can be any key of the host', async () => {
    const { runtime, mock } = await startFleet();
    const [agent, other] = ['a', 'b'].map((id) => runtime.agent({ id }));
    const { sessionId } = await agent.run('one');
    await agent.run('two', { session: sessionId });
    expect(lastSent(mock)).toEqual(['one', 're: one', 'two']);
    await other.run('three', { session: sessionId });
    expect(lastSent(mock)).toEqual(['three']);

    const key = `../Tenant 7's/чат:"😀"`;
    expect((await agent.run('four', { session: key })).sessionId).toBe(key);
    expect(contents(await agent.sessions.messages(key))).toEqual(['four', 're: four']);
    for (const session of ['', 'a\0b', '\ud800', 'x'.repeat(513)]) {
      expect((await failure(agent.run('hi', { session }))).code).toBe('INVALID_ID');
    }
  });

  test('session: false stores nothing', async () => {
    const { runtime } = await startFleet();
    const agent = runtime.agent({ id: 'a' });
    expect((await agent.run('hi', { session: false })).reply).toBe('re: hi');
    expect(await agent.sessions.list()).toEqual([]);
  });

  test('list gives all of them, or a page', async () => {
    const { runtime } = await startFleet();
    const { sessions } = runtime.agent({ id: 'a' });
    const ids = Array.from({ length: 1005 }, (_, n) => `s${1000 + n}`);
    await Promise.all(ids.map((id) => sessions.append(id, { role: 'user', content: id })));

    expect((await sessions.list()).map(({ id }) => id)).toEqual(ids);
    expect(await sessions.list({ after: ids[1], limit: 1 })).toEqual([
      { id: ids[2], createdAt: expect.any(Number), updatedAt: expect.any(Number) },
    ]);
  });

  test('messages gives the last few, and reads no more records than that', async () => {
    const store = new MemoryStore();
    const { runtime } = await startFleet({ workspace: Workspace.stateless(store) });
    const { sessions } = runtime.agent({ id: 'a' });
    const all = Array.from({ length: 1200 }, (_, n) => ({ role: 'user', content: `m${n}` }));
    for (let n = 0; n < all.length; n += 2) await sessions.append('s', all.slice(n, n + 2));
    for (const last of [1, 2, 3, 1024, 1025, 1200, 1201, undefined]) {
      expect(await sessions.messages('s', { last })).toEqual(all.slice(-(last ?? all.length)));
    }
    const read = vi.spyOn(store, 'read');
    await sessions.messages('s', { last: 5 });
    expect(read.mock.settledResults.flatMap(({ value }) => value.records)).toHaveLength(5);
    expect(await sessions.messages('unknown', { last: 5 })).toEqual([]);
    expect((await failure(sessions.messages('s', { last: 0 }))).code).toBe('INVALID_OPTION');
  });

  test('append and delete take their place among the turns of the session', async () => {
    const held = gate();
    const { runtime, mock } = await startFleet({ script: holding(held), workers: 1 });
    const agent = runtime.agent({ id: 'a' });
    agent.tell('hold', { session: 's' });
    const appended = agent.sessions.append('s', [{ role: 'assistant', content: 'noted' }]);
    const second = agent.run('two', { session: 's' });
    held.open();
    await Promise.all([appended, second]);
    expect(lastSent(mock)).toEqual(['hold', 're: hold', 'noted', 'two']);

    // The new session grows to the length of the cached one, so only its content tells them apart.
    expect(await agent.sessions.delete('s')).toBe(true);
    for (const content of ['x', 'y', 'z']) await agent.sessions.append('s', { role: 'user', content });
    await agent.run('three', { session: 's' });
    expect(lastSent(mock)).toEqual(['x', 'y', 'z', 'three']);
    expect(await agent.sessions.delete('unknown')).toBe(false);
    expect((await failure(agent.sessions.append('s', { role: 'system', content: 'x' }))).code).toBe('INVALID_OPTION');
  });

  test('a tool can edit another session while its turn holds the only slot', async () => {
    const { runtime } = await startFleet({ script: calling({ name: 'note' }), maxActiveTurns: 1 });
    const note = simpleTool('note', () => agent.sessions.append('notes', { role: 'user', content: 'noted' }));
    const agent = runtime.agent({ id: 'a', tools: [note], concurrency: 1 });
    await agent.run('go');
    expect(contents(await agent.sessions.messages('notes'))).toEqual(['noted']);
  });

  test('any stored transcript is made valid to send', async () => {
    const { runtime, mock } = await startFleet();
    const agent = runtime.agent({ id: 'a' });
    const id = fc.constantFrom('x', 'y', 'z');
    const content = fc.constantFrom('', ' ', 'text');
    const call = fc.record({ id, name: fc.constant('tool'), arguments: fc.constantFrom('{}', '{"cut') });
    const message = fc.oneof(
      fc.constant({ role: 'user', content: 'question' }),
      fc.record({ role: fc.constant('assistant'), content, toolCalls: fc.array(call, { maxLength: 3 }) }),
      fc.record({ role: fc.constant('tool'), content, toolCallId: id }),
    );
    let round = 0;
    await fc.assert(
      fc.property(fc.array(message), async (messages) => {
        const session = `s${round++}`;
        await agent.sessions.append(session, messages);
        await agent.run('go on', { session });
        assertSendable(mock.requests.at(-1).body.messages);
      }),
      runs(200),
    );
  });

  test('a deadline does not wait for a store that is slow to read', async () => {
    const [store, slow] = [new MemoryStore(), gate()];
    vi.spyOn(store, 'read').mockImplementation(() => slow.passed);
    const { runtime } = await startFleet({ workspace: Workspace.stateless(store) });
    expect((await failure(runtime.agent({ id: 'a' }).run('hi', { session: 's', timeoutMs: 50 }))).code).toBe('TIMEOUT');
    slow.open({ from: 0, records: [] });
  });

  test('of two runtimes that take a turn on one session, the loser runs after the winner', async () => {
    const held = gate();
    const options = { workspace: Workspace.stateless(new MemoryStore()), allowMultiple: true };
    const [slow, fast] = [await startFleet({ ...options, script: holding(held) }), await startFleet(options)];
    const agent = slow.runtime.agent({ id: 'a' });
    const loser = agent.run('hold', { session: 's' });
    await slow.mock.waitForRequests(1);
    await fast.runtime.agent({ id: 'a' }).run('winner', { session: 's' });
    held.open();
    await loser;

    expect(lastSent(slow.mock)).toEqual(['winner', 're: winner', 'hold']);
    expect(contents(await agent.sessions.messages('s'))).toEqual(['winner', 're: winner', 'hold', 're: hold']);
  });
});

describe('retention', () => {
  test('deletes sessions past their age, and keeps the others', async () => {
    const store = new MemoryStore();
    const before = await startFleet({ workspace: Workspace.stateless(store) });
    const agent = before.runtime.agent({ id: 'a' });
    vi.setSystemTime(Date.now() - 7_200_000);
    await agent.run('hi', { session: 'old' });
    vi.useRealTimers();
    await agent.run('hi', { session: 'recent' });
    await before.runtime.close();

    const { runtime } = await startFleet({ workspace: Workspace.stateless(store), retention: { maxAgeMs: 3_600_000 } });
    const { sessions } = runtime.agent({ id: 'a' });
    await expect.poll(async () => (await sessions.list()).map(({ id }) => id)).toEqual(['recent']);
  });

  test('spares a session while a turn runs in it', async () => {
    const slow = (request) => ({ text: echo(request), latencyMs: request.index === 1 ? 1500 : 0 });
    const { runtime } = await startFleet({ script: slow, retention: { maxAgeMs: 1000 } });
    const agent = runtime.agent({ id: 'a' });
    for (const text of ['one', 'two']) await agent.run(text, { session: 's' });

    expect(contents(await agent.sessions.messages('s'))).toEqual(['one', 're: one', 'two', 're: two']);
    await expect.poll(() => agent.sessions.list(), { timeout: 10_000 }).toEqual([]);
  });
});
