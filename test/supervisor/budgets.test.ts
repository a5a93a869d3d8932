import { Provider, Runtime } from 'rookery';
import { describe, expect, test } from 'vitest';
import { failure, gate, holding, simpleTool, startFleet } from '../support/fleet.js';

const price = { inputPerMTok: 10, outputPerMTok: 100 };
const tokensOf = ({ inputTokens, outputTokens }) => inputTokens + outputTokens;

/** A server that honours `max_tokens`, and keeps its own bill. */
function billing({ inputTokens = 100, outputTokens = 50, reply = () => ({ text: 'ok' }) } = {}) {
  const bill = { tokens: 0, costUsd: 0 };
  const script = (request) => {
    const usage = { inputTokens, outputTokens: Math.min(outputTokens, request.body.max_tokens ?? Infinity) };
    bill.tokens += tokensOf(usage);
    bill.costUsd += (usage.inputTokens * price.inputPerMTok + usage.outputTokens * price.outputPerMTok) / 1e6;
    return { ...reply(request), usage, ...(usage.outputTokens < outputTokens && { finishReason: 'length' }) };
  };
  return { bill, script };
}

describe('a thousand turns at once', () => {
  test.each([
    ['tokens', { maxTokens: 30_000 }, {}],
    ['tokens, with an output limit', { maxTokens: 30_000 }, { maxOutputTokens: 60 }],
    ['dollars', { maxCostUsd: 1.2 }, {}],
  ])("spend nearly all of the runtime's %s, and no more", async (_, budget, options) => {
    const { script, bill } = billing();
    const { runtime } = await startFleet({ script, budget, provider: { price } });
    const results = await Promise.allSettled(
      Array.from({ length: 1000 }, (_, n) => runtime.agent({ id: `a${n}` }).run('hi', options)),
    );

    const share = budget.maxTokens ? bill.tokens / budget.maxTokens : bill.costUsd / budget.maxCostUsd;
    expect(share).toBeGreaterThan(0.98);
    expect(share).toBeLessThanOrEqual(1 + 1e-9);
    expect(new Set(results.map(({ value, reason }) => value?.finishReason ?? reason.code))).toEqual(
      new Set(['stop', 'BUDGET_EXCEEDED']),
    );
    expect(tokensOf(runtime.stats().usage)).toBe(bill.tokens);
  });
});

test("an agent's budget is its own, and can be raised", async () => {
  const { runtime, mock } = await startFleet({ script: billing().script });
  const [agent, twin] = ['a', 'twin'].map((id) => runtime.agent({ id, budget: { maxTokens: 350 } }));
  await agent.run('one');
  await agent.run('two');
  expect(await failure(agent.run('three'))).toMatchObject({
    code: 'BUDGET_EXCEEDED',
    message: expect.stringContaining("Agent 'a' has spent 300 of 350 tokens"),
  });
  expect(mock.requests).toHaveLength(2);

  await twin.run('one');
  agent.update({ budget: { maxTokens: 500 } });
  await agent.run('three');
  expect((await failure(agent.run('four'))).code).toBe('BUDGET_EXCEEDED');
});

test("a turn's budget stops its loop, and its usage is on the error", async () => {
  const { script, bill } = billing({ reply: ({ index }) => ({ toolCalls: [{ name: 'next', input: { index } }] }) });
  const { runtime } = await startFleet({ script });
  const error = await failure(
    runtime.agent({ id: 'a', tools: [simpleTool('next', () => '')] }).run('go', { budget: { maxTokens: 1000 } }),
  );

  expect(error.code).toBe('BUDGET_EXCEEDED');
  expect(tokensOf(error.usage)).toBe(bill.tokens);
  expect(bill.tokens).toBeGreaterThan(600);
  expect(bill.tokens).toBeLessThanOrEqual(1000);
});

test('retries that broke off are charged, and refused ones are not', async () => {
  const { runtime, mock } = await startFleet({
    script: ({ index }) =>
      index === 0 ? { status: 429, headers: { 'retry-after-ms': '1' } } : { text: 'x', fault: 'eof' },
    provider: { maxRetries: 10 },
  });
  const error = await failure(runtime.agent({ id: 'a' }).run('word '.repeat(700), { budget: { maxTokens: 2500 } }));
  expect(error.code).toBe('BUDGET_EXCEEDED');
  expect(mock.requests).toHaveLength(3);
});

test('a budget never passes a cut-off reply for a whole one', async () => {
  const { runtime, mock } = await startFleet({ script: billing({ outputTokens: 6000 }).script });
  const agent = runtime.agent({ id: 'a' });
  expect((await failure(agent.run('hi', { budget: { maxTokens: 3000 } }))).code).toBe('BUDGET_EXCEEDED');

  expect((await agent.run('hi', { budget: { maxTokens: 100_000 } })).finishReason).toBe('stop');
  expect(mock.requests.slice(1).map(({ body }) => body.max_tokens)).toEqual([
    4096,
    expect.toSatisfy((tokens) => tokens > 90_000),
  ]);
  expect((await agent.run('hi', { budget: { maxTokens: 100_000 }, maxOutputTokens: 10 })).finishReason).toBe('length');
});

test('a cancelled turn gives back what it reserved, and reports what it may have used', async () => {
  const { runtime, mock } = await startFleet({ script: holding(gate()), budget: { maxTokens: 5000 }, workers: 1 });
  const agent = runtime.agent({ id: 'a' });
  const [first, second, third] = ['hold', 'waits', 'waits too'].map((text) => agent.turn(text));
  await mock.waitForRequests(1);
  await expect.poll(() => runtime.stats().parkedTurns).toBe(2);
  second.cancel();
  first.cancel();

  expect((await failure(first.outcome)).usage).toMatchObject({ inputTokens: 6, estimated: true });
  expect((await failure(second.outcome)).usage).toEqual({ inputTokens: 0, outputTokens: 0 });
  expect((await third.outcome).reply).toBe('re: waits too');
});

test('a budget in dollars needs a price on every provider that it covers', async () => {
  const { runtime, provider: free, mock } = await startFleet();
  const budget = { maxCostUsd: 1 };
  const priced = Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: 'm', price, fallbacks: [free] });
  await using capped = await Runtime.start({ budget, allowMultiple: true });
  const calls = [
    () => Runtime.start({ provider: free, budget, allowMultiple: true }),
    () => capped.agent({ id: 'a', provider: free }),
    () => runtime.agent({ id: 'a', budget }),
    () => runtime.agent({ id: 'a', budget, provider: priced }),
    () => runtime.agent({ id: 'a' }).run('hi', { budget }),
  ];
  for (const call of calls)
    expect(await failure(call)).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining("'price'") });
});

test("a reply as long as the model allows costs one more try, and harms no other turn's limit", async () => {
  const tooHigh = {
    status: 400,
    body: { error: { message: 'max_tokens is too large: this model supports at most 4096 completion tokens.' } },
  };
  const long = { text: 'long', finishReason: 'length', usage: { inputTokens: 10, outputTokens: 4096 } };
  const script = ({ body, lastUserText }) =>
    body.max_tokens > 4096 ? tooHigh : lastUserText === 'long' ? long : 'short';
  const { runtime, mock } = await startFleet({ script, budget: { maxTokens: 1e6 } });
  const agent = runtime.agent({ id: 'a' });

  expect((await agent.run('long')).finishReason).toBe('length');
  expect((await agent.run('brief', { budget: { maxTokens: 200 } })).reply).toBe('short');
  expect(mock.requests.map(({ body }) => body.max_tokens).slice(0, 3)).toEqual([4096, 131_072, undefined]);
});

test('tool arguments that broke off are charged', async () => {
  const script = [{ toolCalls: [{ name: 'any', input: { text: 'word '.repeat(2000) } }], fault: 'eof' }];
  const { runtime } = await startFleet({ script, provider: { maxRetries: 0 } });
  expect((await failure(runtime.agent({ id: 'a' }).run('hi'))).usage.outputTokens).toBeGreaterThan(2000);
});

test('a small request passes a large one that waits for the budget', async () => {
  const { runtime, mock } = await startFleet({ script: holding(gate()), budget: { maxTokens: 100_000 }, workers: 1 });
  const agent = runtime.agent({ id: 'a' });
  agent.run('hold');
  await mock.waitForRequests(1);
  agent.run('x'.repeat(99_000));
  await expect.poll(() => runtime.stats().parkedTurns).toBe(1);
  expect((await agent.run('small')).reply).toBe('re: small');
});

test('what would slip past a budget is refused, and another model is not billed at this one’s price', async () => {
  const { runtime } = await startFleet({ provider: { price } });
  const agent = runtime.agent({ id: 'a' });
  for (const options of [{ extraBody: { max_tokens: 1e5 } }, { extraBody: { n: 8 } }, { model: 'larger' }]) {
    expect((await failure(agent.run('hi', { budget: { maxCostUsd: 1 }, ...options }))).code).toBe('INVALID_OPTION');
  }
  expect((await agent.run('hi', { model: 'larger' })).usage.costUsd).toBeUndefined();
});
