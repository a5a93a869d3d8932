import { Access, Runtime, Workspace } from 'rookery';
import { MemoryStore } from 'rookery/testing';
import { afterEach, describe, expect, test, vi } from 'vitest';
import {
  breakThreads,
  calling,
  collect,
  failure,
  gate,
  holding,
  roles,
  simpleTool,
  startFleet,
  textOf,
} from '../support/fleet.js';

// test/support/shard-faults.cjs turns these broadcasts, and POISON in a message, into faults inside a shard.
const breakShards = (fault) => breakThreads('shard', fault);

function nextCrash(runtime) {
  return new Promise((resolve) => runtime.events.once('shard-crashed', resolve));
}

afterEach(() => vi.unstubAllEnvs());

describe('a shard that dies', () => {
  test.each([
    ['throw', /injected fault/, {}],
    ['exit', /exited/, {}],
    ['hang', /did not respond/, { hangTimeoutMs: 1000 }],
    ['heap', /memory/, { shardHeapMb: 64 }],
  ])('of %s is replaced, and its turns and the queued mail are answered', async (fault, reason, supervision) => {
    const held = gate();
    const { runtime, mock } = await startFleet({ script: holding(held), workers: 1, maxActiveTurns: 5, supervision });
    const agent = runtime.agent({ id: 'a' });
    const turns = Array.from({ length: 10 }, (_, n) => agent.turn(`hold ${n}`));
    await mock.waitForRequests(5);
    breakShards(fault);
    expect(await nextCrash(runtime)).toEqual({ reason: expect.stringMatching(reason), turns: 5 });
    held.open();

    for (const [n, turn] of turns.entries()) {
      expect((await collect(turn)).map(({ type }) => type)).toEqual([...(n < 5 ? ['retry'] : []), 'text', 'done']);
      expect((await agent.sessions.messages(turn.sessionId)).map(({ content }) => content)).toEqual([
        `hold ${n}`,
        `re: hold ${n}`,
      ]);
    }
    expect(runtime.stats()).toMatchObject({ shardCrashes: 1, completedTurns: 10, failedTurns: 0 });
  });

  test('while idle is replaced at the next turn', async () => {
    const { runtime } = await startFleet({ workers: 1 });
    breakShards('throw');
    await nextCrash(runtime);
    expect((await runtime.agent({ id: 'a' }).run('hi')).reply).toBe('re: hi');
  });

  test.each([['s'], [false]])('during a write call never runs it again (session: %s)', async (session) => {
    const execute = vi.fn(() => breakShards('throw') ?? gate().passed);
    const { runtime } = await startFleet({ script: calling({ name: 'pay' }) });
    const agent = runtime.agent({
      id: 'a',
      access: Access.full(),
      tools: [simpleTool('pay', execute, { effect: 'write' })],
    });
    const { reply, steps } = await agent.run('go', { session });

    expect(reply).toMatch(/outcome is unknown/);
    expect(steps).toHaveLength(2);
    expect(execute).toHaveBeenCalledOnce();
    expect(roles(await agent.sessions.messages('s'))).toEqual(
      session ? ['user', 'assistant', 'tool', 'assistant'] : [],
    );
  });

  test('after a read call still counts what that step used', async () => {
    const usage = { inputTokens: 100, outputTokens: 1 };
    const replies = [{ toolCalls: [{ name: 'look' }], usage }, undefined, { text: 'done', usage }];
    const { runtime } = await startFleet({
      script: ({ index }) => replies[index] ?? breakShards('exit') ?? gate().passed,
    });
    expect((await runtime.agent({ id: 'a', tools: [simpleTool('look', () => '')] }).run('go')).usage.inputTokens).toBe(
      200,
    );
  });

  test('after a write call goes on from its result', async () => {
    const execute = vi.fn(() => 'paid');
    const script = (request) =>
      request.index === 1 ? (breakShards('throw') ?? gate().passed) : calling({ name: 'pay' })(request);
    const { runtime } = await startFleet({ script });
    const agent = runtime.agent({
      id: 'a',
      access: Access.full(),
      tools: [simpleTool('pay', execute, { effect: 'write' })],
    });

    expect((await agent.run('go')).reply).toBe('paid');
    expect(execute).toHaveBeenCalledOnce();
  });

  test('with its last commit in flight waits for that commit, and returns it with nothing run again', async () => {
    const store = new MemoryStore();
    const append = store.append.bind(store);
    vi.spyOn(store, 'append').mockImplementationOnce(async (...parameters) => {
      breakShards('exit');
      await new Promise((resolve) => setTimeout(resolve, 500));
      return append(...parameters);
    });
    const { runtime, mock } = await startFleet({ workspace: Workspace.stateless(store) });

    expect((await runtime.agent({ id: 'a' }).run('hi')).reply).toBe('re: hi');
    expect(runtime.stats().shardCrashes).toBe(1);
    expect(mock.requests).toHaveLength(1);
  });

  test('before it has sent a stored reply still gives a reader the text', async () => {
    const store = new MemoryStore();
    const { runtime, mock } = await startFleet({ workspace: Workspace.stateless(store) });
    const agent = runtime.agent({ id: 'a' });
    await agent.run('hi', { id: 'k' });
    const read = store.read.bind(store);
    vi.spyOn(store, 'read').mockImplementationOnce(async (...parameters) => {
      breakShards('exit');
      await new Promise((resolve) => setTimeout(resolve, 500));
      return read(...parameters);
    });

    expect(textOf(await collect(agent.turn('hi', { id: 'k' })))).toBe('re: hi');
    expect([runtime.stats().shardCrashes, mock.requests.length]).toEqual([1, 1]);
  });

  test('while hung still ends a turn that was cancelled meanwhile', async () => {
    const { runtime, mock } = await startFleet({ script: holding(gate()), supervision: { hangTimeoutMs: 1000 } });
    const agent = runtime.agent({ id: 'a' });
    const turn = agent.turn('hold');
    await mock.waitForRequests(1);
    breakShards('hang');
    await new Promise((resolve) => setTimeout(resolve, 200));
    turn.cancel();

    expect((await failure(turn.outcome)).code).toBe('CANCELLED');
    expect(roles(await agent.sessions.messages(turn.sessionId))).toEqual(['user', 'assistant']);
    expect(mock.requests).toHaveLength(1);
  });
});

test('only the turn that crashes a shard alone fails', async () => {
  const { runtime } = await startFleet({ workers: 1, mock: { latencyMs: 50 } });
  const agent = runtime.agent({ id: 'a' });
  const texts = Array.from({ length: 12 }, (_, n) => (n === 7 ? 'POISON:exit' : `fine ${n}`));
  const results = await Promise.all(
    texts.map((text) =>
      agent.run(text).then(
        ({ reply }) => reply,
        ({ code }) => code,
      ),
    ),
  );

  expect(results).toEqual(texts.map((text, n) => (n === 7 ? 'WORKER_CRASHED' : `re: ${text}`)));
  expect((await agent.run('after')).reply).toBe('re: after');
  expect(runtime.stats().shards).toHaveLength(1);
});

test('a suspect that waits for its turn in quarantine can still be cancelled', async () => {
  const { runtime, mock } = await startFleet({ script: holding(gate()), workers: 1 });
  const [, second] = ['a', 'b'].map((id) => runtime.agent({ id }).turn('hold'));
  for (const requests of [2, 4]) {
    await mock.waitForRequests(requests);
    breakShards('exit');
  }
  await mock.waitForRequests(5);
  second.cancel();
  expect((await failure(second.outcome)).code).toBe('CANCELLED');
  expect(mock.requests).toHaveLength(5);
});

test('a host that blocks its own event loop does not get its shard killed', async () => {
  const { runtime } = await startFleet({ script: calling({ name: 'block' }), supervision: { hangTimeoutMs: 1000 } });
  const block = simpleTool('block', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500));
  await runtime.agent({ id: 'a', tools: [block] }).run('go');
  expect(runtime.stats().shardCrashes).toBe(0);
});

test('threads that cannot start fail the start, or the turns, and a later one recovers', async () => {
  vi.stubEnv('SHARD_CANNOT_START', '1');
  const refusal = { code: 'WORKER_CRASHED', message: expect.stringContaining('injected start-up fault') };
  expect(await failure(Runtime.start())).toMatchObject(refusal);

  vi.unstubAllEnvs();
  const { runtime } = await startFleet({ workers: 1 });
  const agent = runtime.agent({ id: 'a' });
  vi.stubEnv('SHARD_CANNOT_START', '1');
  breakShards('exit');
  await nextCrash(runtime);
  for (const error of await Promise.all(['a', 'b', 'c'].map((text) => failure(agent.run(text))))) {
    expect(error).toMatchObject(refusal);
  }
  vi.unstubAllEnvs();
  expect((await agent.run('hi')).reply).toBe('re: hi');
});
