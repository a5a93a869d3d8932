import { Provider } from 'rookery';
import { startMock } from 'rookery/testing';
import { describe, expect, test, vi } from 'vitest';
import { calling, collect, failure, gate, simpleTool, startFleet, textOf } from '../support/fleet.js';

const quota = { status: 429, body: { error: { type: 'insufficient_quota', message: 'Pay up.' } } };

describe('retries', () => {
  test('a passing fault is tried again up to maxRetries, by one layer only', async () => {
    const { runtime, mock } = await startFleet({ script: [{ status: 503 }], provider: { maxRetries: 2 } });
    const error = await failure(runtime.agent({ id: 'a' }).run('hi'));
    expect(error).toMatchObject({ code: 'PROVIDER_ERROR', status: 503, usage: { inputTokens: 0, outputTokens: 0 } });
    expect(mock.requests).toHaveLength(3);
  });

  test('usage counts the attempts that broke off', async () => {
    const usage = { inputTokens: 1000, outputTokens: 10 };
    const { runtime } = await startFleet({
      script: [
        { text: 'part', fault: 'eof' },
        { text: 'whole', usage },
      ],
    });
    const outcome = await runtime.agent({ id: 'a' }).run('hi');
    expect(outcome.steps).toMatchObject([{ attempts: 2, usage }]);
    expect(outcome.usage.inputTokens).toBeGreaterThan(1000);
    expect(outcome.usage.estimated).toBe(true);
  });

  test.each([
    ['a bad key', { status: 401 }, 'PROVIDER_ERROR'],
    ['exhausted quota', quota, 'QUOTA_EXHAUSTED'],
    ['a wait of a day', { status: 429, headers: { 'retry-after': '86400' } }, 'PROVIDER_ERROR'],
  ])('%s fails at once', async (_, reply, code) => {
    const { runtime, mock } = await startFleet({ script: [reply], provider: { apiKey: 'key' } });
    expect((await failure(runtime.agent({ id: 'a' }).run('hi'))).code).toBe(code);
    expect(mock.requests).toHaveLength(1);
  });

  test('a key function is asked again, once, after a 401', async () => {
    const keys = ['stale', 'fresh', 'stale', 'stale', 'fresh'];
    const script = ({ headers }) => (headers.authorization === 'Bearer fresh' ? 'in' : { status: 401 });
    const { runtime } = await startFleet({ script, provider: { apiKey: () => keys.shift(), maxRetries: 0 } });
    const agent = runtime.agent({ id: 'a' });
    expect((await agent.run('hi')).reply).toBe('in');
    expect((await failure(agent.run('hi'))).status).toBe(401);
    expect(keys).toEqual(['fresh']);
  });

  test('a turn can be cancelled while it waits to try again', async () => {
    const { runtime, mock } = await startFleet({ script: [{ status: 503, headers: { 'retry-after': '120' } }] });
    const turn = runtime.agent({ id: 'a' }).turn('hi', { onProgress: () => turn.cancel() });
    expect((await failure(turn.outcome)).code).toBe('CANCELLED');
    expect(mock.requests).toHaveLength(1);
  });
});

describe('fallbacks', () => {
  test('are tried in order, each with its own key and model, and the turn stays with the one that answered', async () => {
    await using second = await startMock({ script: [quota] });
    await using third = await startMock({ script: calling({ name: 'any' }) });
    const fallbacks = [second, third].map(({ baseUrl }, n) =>
      Provider.openaiCompatible({ baseUrl, name: `backup-${n}`, model: `model-${n}`, apiKey: `key-${n}` }),
    );
    const { runtime, mock } = await startFleet({
      script: [{ status: 500 }],
      provider: { maxRetries: 1, fallbacks, apiKey: 'own' },
    });
    const outcome = await runtime.agent({ id: 'a', model: 'chosen', tools: [simpleTool('any', () => 'ok')] }).run('hi');

    expect(outcome).toMatchObject({ reply: 'ok', provider: 'backup-1', model: 'model-1' });
    const sent = [mock, second, third].flatMap(({ requests }) =>
      requests.map((r) => `${r.body.model} ${r.headers.authorization}`),
    );
    expect(sent).toEqual([
      'chosen Bearer own',
      'chosen Bearer own',
      'model-0 Bearer key-0',
      'model-1 Bearer key-1',
      'model-1 Bearer key-1',
    ]);
  });

  test('are not sent a request that is itself at fault', async () => {
    await using backup = await startMock();
    const fallbacks = [Provider.openaiCompatible({ baseUrl: backup.baseUrl, model: 'm' })];
    const { runtime } = await startFleet({ script: [{ status: 400 }], provider: { fallbacks } });
    expect((await failure(runtime.agent({ id: 'a' }).run('hi'))).status).toBe(400);
    expect(backup.requests).toEqual([]);
  });
});

describe('Provider.custom', () => {
  async function agentOn(generate, options = {}) {
    const { runtime } = await startFleet();
    const provider = Provider.custom({ model: 'own', generate, ...options });
    return runtime.agent({ id: 'a', provider, systemPrompt: 'p', tools: [simpleTool('add', ({ n }) => n + 1)] });
  }

  test('streams, calls tools, and is priced like any other', async () => {
    const usage = { inputTokens: 500_000, outputTokens: 0 };
    const generate = vi.fn(async ({ messages }, { onText, onReasoning }) => {
      if (messages.length === 1) return { toolCalls: [{ name: 'add', input: { n: 1 } }], usage };
      onReasoning('hmm');
      onText('It is ');
      return { text: `It is ${messages.at(-1).content}`, usage };
    });
    const turn = (await agentOn(generate, { price: { inputPerMTok: 3, outputPerMTok: 0 } })).turn('go', { seed: 1 });
    const events = await collect(turn);

    expect(textOf(events)).toBe('It is 2');
    expect(events).toContainEqual({ type: 'reasoning', step: 1, text: 'hmm' });
    expect(await turn.outcome).toMatchObject({ reply: 'It is 2', provider: 'custom', usage: { costUsd: 3 } });
    expect(generate.mock.calls[0][0]).toMatchObject({
      model: 'own',
      systemPrompt: 'p',
      tools: [{ name: 'add' }],
      sampling: { seed: 1 },
    });
  });

  test('is tried again by the status of what it throws, and a bad reply is named', async () => {
    const generate = vi
      .fn()
      .mockRejectedValueOnce(Object.assign(new Error('busy'), { status: 429, retryAfterMs: 5 }))
      .mockResolvedValueOnce({ text: 'fine' })
      .mockRejectedValueOnce(new Error('broken'))
      .mockResolvedValueOnce({ content: 'misnamed' });
    const agent = await agentOn(generate);

    expect(await agent.run('go')).toMatchObject({ reply: 'fine', usage: { estimated: true } });
    expect(await failure(agent.run('go'))).toMatchObject({
      code: 'PROVIDER_ERROR',
      message: expect.stringContaining('broken'),
    });
    expect((await failure(agent.run('go'))).message).toContain("'content'");
  });

  test('is aborted by cancellation, by a deadline, and by a reply that never ends', async () => {
    const signals = [];
    const generate = async ({ messages }, { signal, onText }) => {
      signals.push(signal);
      onText('x');
      while (messages[0].content === 'endless' && !signal.aborted) onText('x'.repeat(2 ** 20));
      return gate().passed;
    };
    const agent = await agentOn(generate, { maxRetries: 0, timeouts: { silenceMs: 500 } });
    const turn = agent.turn('go', { onProgress: () => turn.cancel() });
    const codes = [
      await failure(turn.outcome),
      await failure(agent.run('go')),
      await failure(agent.run('endless')),
    ].map(({ code }) => code);

    expect(codes).toEqual(['CANCELLED', 'TIMEOUT', 'PROVIDER_ERROR']);
    expect(signals.map(({ reason }) => reason.code)).toEqual(codes);
  });
});
