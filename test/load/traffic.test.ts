import { Provider } from 'rookery';
import { describe, expect, test } from 'vitest';
import { assertSendable, roles } from '../support/fleet.js';
import { messagesSeen, REPLY, startTarget } from './support.js';

const CALL = { toolCalls: [{ name: 'look_up', input: {} }] };
const ONE = { concurrency: 1, requests: 1 };

describe('conversations', () => {
  test('each turn carries the ones before it, and has figures of its own', async () => {
    const { mock, run } = await startTarget(['Fine.']);
    const report = await run({ concurrency: 2, requests: 8, turns: 3, sharedPrefixTokens: 100, thinkMs: 100 });
    expect(report.byTurn.map(({ turn, ok }) => `${turn}: ${ok}`)).toEqual(['1: 3', '2: 3', '3: 2']);
    expect(report.byTurn[2].meanInputTokens).toBeGreaterThan(report.byTurn[1].meanInputTokens);
    expect(report.elapsedMs).toBeGreaterThanOrEqual(400);
    expect(mock.requests.map(({ body }) => body.messages.length).sort()).toEqual([2, 2, 2, 4, 4, 4, 6, 6]);
    const prefixes = new Set(mock.requests.map(({ body }) => body.messages[0].content));
    expect([...prefixes].map((prefix) => prefix.split(' ').length)).toEqual([100]);
    expect(new Set(messagesSeen(mock)).size).toBe(8);
  });

  test('a failure does not end one', async () => {
    const { run } = await startTarget([{ status: 500 }, REPLY]);
    expect((await run({ concurrency: 1, requests: 2, turns: 2 })).byTurn).toMatchObject([{ failed: 1 }, { ok: 1 }]);
  });

  test('one that had to be summarised is reported', async () => {
    const { base, run } = await startTarget(['Fine.']);
    const provider = { ...base.provider, contextTokens: 2000 };
    const { compacted, notes } = await run({ provider, concurrency: 1, requests: 8, turns: 8 });
    expect(compacted).toBeGreaterThan(0);
    expect(notes).toContainEqual(expect.stringContaining('summarised'));
  });
});

describe('prompts', () => {
  test('have the lengths and the body that were asked for', async () => {
    const { mock, run } = await startTarget();
    const { notes } = await run({ ...ONE, inputTokens: 100_000, outputTokens: 77, extraBody: { ignore_eos: true } });
    const [{ body, lastUserText }] = mock.requests;
    expect(Math.abs(lastUserText.split(' ').length - 100_000)).toBeLessThan(12);
    expect(body).toMatchObject({ max_tokens: 77, ignore_eos: true });
    expect(body.tools).toBeUndefined();
    expect(notes).toContainEqual(expect.stringContaining('Replies averaged 3 tokens, of 77 allowed'));
  });

  test(`a user's own go round in order, tagged unless that is turned off`, async () => {
    const { mock, run } = await startTarget();
    const options = { concurrency: 1, requests: 3, prompts: ['A?', 'B?'], seed: 1 };
    await run(options);
    await run({ ...options, unique: false });
    expect(messagesSeen(mock)).toEqual(['[0-1] A?', '[1-1] B?', '[2-1] A?', 'A?', 'B?', 'A?']);
  });
});

describe('tool rounds', () => {
  test('a model that calls the tool gets real results, after the latency of the tool', async () => {
    const { mock, run } = await startTarget(({ toolResults }) =>
      toolResults.at(-1)?.endsWith('Answer now.') ? REPLY : CALL,
    );
    const report = await run({ ...ONE, toolCalls: 2, toolLatencyMs: 100 });
    expect(report).toMatchObject({ ok: 1, calls: { count: 3 }, toolRounds: { planned: 2, byModel: 2, asText: 0 } });
    expect(report.latencyMs.p50 - report.ttftMs.p50).toBeGreaterThanOrEqual(200);
    expect(mock.requests[0].body.tool_choice).toBe('required');
    expect(roles(mock.requests[2].body.messages)).toEqual(['user', 'assistant', 'tool', 'assistant', 'tool']);
  });

  test('a model that never calls it gets as many calls and pauses, and the report says so', async () => {
    const { mock, run } = await startTarget();
    const report = await run({ ...ONE, toolCalls: 2, toolLatencyMs: 100 });
    expect(report).toMatchObject({ ok: 1, calls: { count: 3 }, toolRounds: { planned: 2, byModel: 0, asText: 2 } });
    expect(report.latencyMs.p50 - report.ttftMs.p50).toBeGreaterThanOrEqual(200);
    expect(report.notes).toContainEqual(expect.stringContaining('did not call the tool in 2 of 2 rounds'));
    expect(mock.requests.map(({ body }) => `${body.messages.length} ${body.tool_choice}`)).toEqual([
      '1 required',
      '3 required',
      '5 none',
    ]);
  });

  test('a model that calls it only when made to gets the rest as text', async () => {
    const { mock, run } = await startTarget(({ body }) => (body.tool_choice === 'required' ? CALL : REPLY));
    const { toolRounds } = await run({ concurrency: 1, requests: 2, turns: 2, toolCalls: 3 });
    expect(toolRounds).toEqual({ planned: 6, byModel: 4, asText: 2 });
    expect(mock.requests).toHaveLength(8);
    for (const { body } of mock.requests) assertSendable(body.messages);
  });

  test(`a custom model's call counts as its first token`, async () => {
    const { run } = await startTarget();
    const generate = async ({ messages }) => (messages.length === 1 ? CALL : { text: 'Done.' });
    const provider = Provider.custom({ model: 'own', generate, maxRetries: 0, rateLimit: false });
    expect((await run({ ...ONE, provider, toolCalls: 1 })).calls).toMatchObject({ count: 2, ttftMs: { count: 2 } });
  });

  test('extra rounds are reported, and endless ones fail', async () => {
    const eager = await startTarget([CALL, CALL, CALL, REPLY]);
    expect((await eager.run({ ...ONE, toolCalls: 1 })).notes).toContain(
      'The model made 2 more tool rounds than planned.',
    );
    const endless = await startTarget([CALL]);
    expect((await endless.run({ ...ONE, toolCalls: 1 })).errors).toMatchObject([{ code: 'STEP_LIMIT' }]);
  });

  test('a server that refuses tools is tested in text mode', async () => {
    const { run } = await startTarget(({ body }) => (body.tools ? { status: 400 } : REPLY));
    expect((await run({ ...ONE, toolCalls: 2 })).notes).toContainEqual(expect.stringContaining(`tool mode 'text'`));
    expect(await run({ ...ONE, toolCalls: 2, toolMode: 'text' })).toMatchObject({ ok: 1, calls: { count: 3 } });
  });

  test('the timeout covers all the rounds together', async () => {
    const { run } = await startTarget();
    const { errors } = await run({ ...ONE, toolCalls: 5, toolLatencyMs: 100, timeoutMs: 250 });
    expect(errors).toMatchObject([{ code: 'TIMEOUT' }]);
  });
});
