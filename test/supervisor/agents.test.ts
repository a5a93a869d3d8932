import { inspect } from 'node:util';
import { Access, Harness, Provider, RookeryError, Runtime } from 'rookery';
import { describe, expect, test } from 'vitest';
import { failure, gate, holding, simpleTool, startFleet } from '../support/fleet.js';

describe('registry', () => {
  test('an agent sends exactly its own prompt, model and message', async () => {
    const { runtime, mock } = await startFleet();
    const outcome = await runtime.agent({ id: 'a', systemPrompt: 'Be brief.', model: 'small' }).run('hello');

    expect(outcome).toMatchObject({
      reply: 're: hello',
      finishReason: 'stop',
      steps: [{ model: 'small', attempts: 1 }],
    });
    expect(mock.requests[0].body).toEqual({
      model: 'small',
      stream: true,
      stream_options: { include_usage: true },
      messages: [
        { role: 'system', content: 'Be brief.' },
        { role: 'user', content: 'hello' },
      ],
    });
  });

  test('many agents at once each get their own answer', async () => {
    const { runtime } = await startFleet({
      workers: 2,
      script: ({ body }) => body.messages.map((m) => m.content).join(),
    });
    const ids = Array.from({ length: 600 }, (_, n) => `agent-${n}`);
    const runs = ids.map((id) => runtime.agent({ id, systemPrompt: `I am ${id}` }).run(`to ${id}`));
    expect(runtime.stats().shards).toHaveLength(2);

    expect((await Promise.all(runs)).map(({ reply }) => reply)).toEqual(ids.map((id) => `I am ${id},to ${id}`));
    expect(runtime.stats()).toMatchObject({ agents: 600, activeTurns: 0, completedTurns: 600, failedTurns: 0 });
    expect([...runtime.agents()].map(({ id }) => id)).toEqual(ids);
  });

  test('ids follow the rule, are unique, and fit the capacity', async () => {
    const { runtime } = await startFleet({ maxAgents: 2 });
    for (const id of ['', 'Upper', '-a', 'a/b', '..', 'a\n', 'a'.repeat(65), 7, undefined]) {
      expect((await failure(() => runtime.agent({ id }))).code).toBe('INVALID_ID');
    }
    const first = runtime.agent({ id: 'a'.repeat(64) });
    expect((await failure(() => runtime.agent({ id: first.id }))).code).toBe('DUPLICATE_ID');
    runtime.agent({ id: '0_-' });
    expect((await failure(() => runtime.agent({ id: 'third' }))).code).toBe('AGENT_LIMIT');
    expect(runtime.getAgent(first.id)).toBe(first);
    expect(runtime.getAgent('third')).toBeUndefined();
  });

  test('a bad option is named, and nothing is registered or sent', async () => {
    const { runtime, mock } = await startFleet();
    const writer = simpleTool('save', () => '', { effect: 'write' });
    const agent = runtime.agent({ id: 'a' });
    const cases = [
      [() => runtime.agent({ id: 'b', systemPromt: '' }), /'systemPromt'. Did you mean 'systemPrompt'/],
      [() => runtime.agent({ id: 'b', concurrency: 0 }), /'concurrency' must be/],
      [() => runtime.agent({ id: 'b', provider: { model: 'm' } }), /'provider' must be made by/],
      [() => runtime.agent({ id: 'b', tools: [writer] }), /'save' has effect 'write'/],
      [() => runtime.agent({ id: 'b', access: Access.full(), tools: [writer, writer] }), /named 'save'/],
      [() => agent.update({ id: 'c' }), /'id'/],
      [() => agent.update({ tools: [writer] }), /readonly/],
      [() => agent.run('hi', { temperature: Number.NaN }), /'temperature'/],
      [() => agent.turn('hi', { timeoutMs: 2 ** 31 }), /'timeoutMs'/],
      [() => agent.tell('hi', { toolChoice: { name: 'nope' } }), /'nope'/],
      [() => agent.run('hi', { extraBody: { n: 1n } }), /'extraBody'/],
      [() => agent.run('hi', { cwd: '..' }), /'cwd'/],
      [() => agent.run(' '), /blank/],
      [() => agent.run([{ type: 'audio' }]), /each part/],
      [() => Runtime.start({ worker: 1 }), /Did you mean 'workers'/],
      [() => Runtime.start({ retention: { days: 1 } }), /retention: unknown option 'days'/],
      [() => runtime.close({ drainMs: -1 }), /'drainMs'/],
      [() => Provider.openaiCompatible({ baseUrl: 'localhost:80', model: 'm' }), /'baseUrl'/],
      [() => Provider.openaiCompatible({ baseUrl: mock.baseUrl }), /'model' is required/],
      [() => simpleTool('t', () => '', { effect: undefined }), /'effect' is required/],
    ];
    for (const [call, message] of cases) {
      const error = await failure(call);
      expect(error).toBeInstanceOf(RookeryError);
      expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringMatching(message) });
    }
    expect(runtime.stats()).toMatchObject({ agents: 1, failedTurns: 0 });
    expect(mock.requests).toEqual([]);
    expect((await agent.run('still works')).reply).toBe('re: still works');
  });

  test('an oversized message or prompt is refused at the call', async () => {
    const { runtime } = await startFleet();
    const huge = 'x'.repeat(32 * 2 ** 20 + 1);
    expect((await failure(() => runtime.agent({ id: 'a', systemPrompt: huge }))).code).toBe('TOO_LARGE');
    expect((await failure(() => runtime.agent({ id: 'a' }).tell(huge))).code).toBe('TOO_LARGE');
  });

  test('update applies from the next turn, and keeps sessions and other agents as they were', async () => {
    const held = gate();
    const { runtime, mock } = await startFleet({ script: holding(held) });
    const [agent, twin] = ['a', 'twin'].map((id) => runtime.agent({ id, systemPrompt: 'old' }));
    const turns = [agent.run('hold', { session: 's' }), agent.run('next', { session: 's' })];
    agent.update({ systemPrompt: 'new' });
    held.open();
    await Promise.all(turns);
    await twin.run('hi');

    expect(mock.requests.map(({ body }) => body.messages.map(({ content }) => content))).toEqual([
      ['old', 'hold'],
      ['new', 'hold', 're: hold', 'next'],
      ['old', 'hi'],
    ]);
  });
});

describe('loadAgent', () => {
  test('asks once for loads that overlap', async () => {
    const asked = [];
    const resolveAgent = async (id) => {
      asked.push(id);
      if (id === 'broken') throw new Error('database down');
      return id === 'known' ? { systemPrompt: id } : undefined;
    };
    const { runtime } = await startFleet({ resolveAgent });
    const [first, second] = await Promise.all([runtime.loadAgent('known'), runtime.loadAgent('known')]);

    expect(second).toBe(first);
    expect(await runtime.loadAgent('known')).toBe(first);
    expect((await failure(runtime.loadAgent('other'))).code).toBe('AGENT_NOT_FOUND');
    expect((await failure(runtime.loadAgent('No/'))).code).toBe('INVALID_ID');
    expect(await failure(runtime.loadAgent('broken'))).toMatchObject({
      code: 'RESOLVE_FAILED',
      cause: { message: 'database down' },
    });
    expect(asked).toEqual(['known', 'other', 'broken']);
  });

  test('waits for a purge of the same id', async () => {
    const { runtime } = await startFleet({ resolveAgent: () => ({}) });
    const old = await runtime.loadAgent('a');
    await old.run('secret');
    void runtime.removeAgent('a', { purge: true });
    const fresh = await runtime.loadAgent('a');

    expect(fresh).not.toBe(old);
    expect(await fresh.sessions.list()).toEqual([]);
  });
});

test('a second runtime is refused until the first is closed, unless it is allowed', async () => {
  const { runtime, provider } = await startFleet();
  expect((await failure(Runtime.start())).code).toBe('ALREADY_RUNNING');
  await (await Runtime.start({ allowMultiple: true })).close();
  expect((await failure(Harness.start({ provider }))).code).toBe('ALREADY_RUNNING');
  await runtime.close();

  expect((await failure(Harness.start({ provider, id: 'Bad' }))).code).toBe('INVALID_ID');
  await using harness = await Harness.start({ provider, systemPrompt: 'p', workers: 1 });
  const { reply, sessionId } = await harness.run('hi');
  expect(reply).toBe('re: hi');
  expect(await harness.sessions.messages(sessionId)).toHaveLength(2);
});

describe('keys', () => {
  test('a key goes to its server, and shows up nowhere else', async () => {
    const apiKey = 'sk-very-secret-key';
    const { runtime, provider, mock } = await startFleet({
      provider: { apiKey },
      script: [{ status: 401, body: { error: { message: `Incorrect key: ${apiKey}` } } }],
    });
    const events = [];
    runtime.events.on('turn-ended', (event) => events.push(event));
    const agent = runtime.agent({ id: 'a' });
    const error = await failure(agent.run('hi'));

    expect(error).toMatchObject({ code: 'PROVIDER_ERROR', status: 401 });
    expect(mock.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${apiKey}`]);
    const seen = [provider, runtime, agent, error, events, await agent.sessions.messages(error.sessionId)];
    expect(inspect(seen, { depth: 20, showHidden: true })).not.toContain('secret');
  });

  test('a function is asked for each request', async () => {
    let count = 0;
    const { runtime, mock } = await startFleet({ provider: { apiKey: async () => `key-${++count}` } });
    const agent = runtime.agent({ id: 'a' });
    await agent.run('one');
    await agent.run('two');
    expect(mock.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer key-1', 'Bearer key-2']);
  });

  test('a key for a public host over plain HTTP needs an opt-in', async () => {
    const make = (baseUrl, options = {}) => Provider.openaiCompatible({ baseUrl, model: 'm', ...options });
    for (const options of [{ apiKey: 'k' }, { apiKey: () => 'k' }, { headers: { 'x-api-key': 'k' } }]) {
      expect((await failure(() => make('http://models.example.com/v1', options))).message).toMatch(/allowInsecureHttp/);
    }
    const allowed = [
      make('http://models.example.com/v1'),
      make('http://models.example.com/v1', { apiKey: 'k', allowInsecureHttp: true }),
      ...['https://models.example.com', 'http://vllm:8000', 'http://[::1]', 'http://a.svc.cluster.local'].map((url) =>
        make(url, { apiKey: 'k' }),
      ),
    ];
    expect(allowed.map(({ model }) => model)).toEqual(Array(6).fill('m'));
  });
});
