import { inspect } from 'node:util';
import { Provider } from 'rookery';
import { describe, expect, test, vi } from 'vitest';
import { failure } from '../support/fleet.js';
import { callDelta, frame, refusal, stream, text, useRuntime } from '../support/wire.js';

const serve = useRuntime();
const gemini = (details) => ({
  status: 429,
  body: [{ error: { message: 'You exceeded your current quota.', details } }],
});

describe("the server's words", () => {
  const words = 'Bad sk-secret/1234 team-secret query%20secret here';
  const provider = { apiKey: 'sk-secret/1234', headers: { a: 'Token team-secret' }, query: { q: 'query secret' } };
  test.each([
    [{ error: { message: words } }],
    [[{ error: { message: words } }]],
    [{ object: 'error', message: words }],
    [{ detail: words }],
    [{ detail: [{ loc: ['body'], msg: words }] }],
    [{ error: words }],
    [{ error: { message: 'Upstream', metadata: { raw: JSON.stringify({ error: words }) } } }],
    [`<html><style>p{}</style><p>${words}</p>${'<p>more</p>'.repeat(500)}</html>`],
  ])('are shown, clipped and with no secret: %#', async (body) => {
    const { agent } = await serve([{ status: 400, body }], { provider });
    const error = await failure(agent.run('hi'));
    expect(error).toMatchObject({ code: 'PROVIDER_ERROR', status: 400 });
    expect(error.message).toContain('Bad [redacted] [redacted] [redacted] here');
    expect(error.message.length).toBeLessThan(800);
    expect(inspect(error)).not.toContain('secret');
  });
});

describe('a lasting fault', () => {
  const overflow = { code: 'CONTEXT_OVERFLOW' };
  const quota = { code: 'QUOTA_EXHAUSTED' };
  const saying = (words) => ({ code: 'PROVIDER_ERROR', message: expect.stringContaining(words) });
  test.each([
    [refusal('No.', { code: 'context_length_exceeded' }), overflow],
    [refusal('No.', { type: 'exceed_context_size_error', n_ctx: 4096 }, 500), overflow],
    [refusal("This model's maximum context length is 8192 tokens."), overflow],
    [refusal('prompt is too long: 210000 tokens > 200000 maximum'), overflow],
    [refusal('The input token count (9) exceeds the maximum number of tokens allowed (8).'), overflow],
    [stream(frame({ error: { message: 'the request exceeds the available context size' } })), overflow],
    [refusal('You exceeded your current quota.', { type: 'insufficient_quota' }, 429), quota],
    [gemini([{ violations: [{ quotaId: 'RequestsPerDay' }] }, { retryDelay: '1s' }]), quota],
    [refusal('Request too large on tokens per min (TPM): Limit 30000, Requested 45000.', {}, 429), overflow],
    [{ status: 402 }, quota],
    [stream(frame({ error: { code: 401, message: 'No.' } })), { status: 401 }],
    [refusal('Function tools with reasoning_effort are not supported.'), saying('Provider.openaiResponses')],
    [{ status: 307, headers: { location: '/v2?key=1' } }, saying("led to '/v2'")],
    [{ raw: ['<!doctype html><p>Sign in</p>'], keepOpen: true }, saying('Sign in')],
    [{ raw: ['Hello'] }, saying("Check 'baseUrl'")],
    [{ raw: [frame({ choices: [] }), '{"error":{"code":401,', '"message":"Cut in two."}}'] }, saying('Cut in two')],
    [{ raw: ['{"error":"Never end'], status: 400, keepOpen: true }, saying('Never end')],
  ])('fails with no retry: %#', async (reply, expected) => {
    const { agent, mock } = await serve([reply], { provider: { maxRetries: 2 } });
    expect(await failure(agent.run('hi'))).toMatchObject(expected);
    expect(mock.requests).toHaveLength(1);
  });

  test.each([
    ['throws', () => Promise.reject(new Error('vault is shut'))],
    ['gives two lines', async () => 'secret\nsecret'],
  ])('a key function that %s sends nothing', async (_, apiKey) => {
    const { agent, mock } = await serve(['ok'], { provider: { apiKey } });
    const error = await failure(agent.run('hi'));
    expect(error.message).toContain('apiKey');
    expect(inspect(error)).not.toContain('secret');
    expect(mock.requests).toHaveLength(0);
  });
});

describe('a fallback', () => {
  const run = async (reply) => {
    const fallback = ({ baseUrl }) => Provider.openaiCompatible({ baseUrl, model: 'spare' });
    const provider = (mock) => ({ maxRetries: 2, fallbacks: [fallback(mock)] });
    const { agent, mock } = await serve([reply, 'ok'], { provider });
    await agent.run('hi').catch(() => {});
    return mock.requests.slice(1).map(({ body }) => body.model);
  };

  test.each([
    {
      status: 400,
      body: { code: 'Client specified an invalid argument', error: 'Incorrect API key provided: sk***.' },
    },
    refusal('API key expired. Please renew the API key.'),
    refusal('No.', { code: 'model_decommissioned' }),
    refusal('The model `m` does not exist.'),
    refusal('m is not a valid model ID'),
    refusal('Function tools with reasoning_effort are not supported.'),
  ])('is tried when the provider is at fault: %#', async (reply) => {
    expect(await run(reply)).toEqual(['spare']);
  });

  test.each([
    refusal('image input is not supported - hint: you may need to provide the mmproj', {}, 500),
    refusal('No endpoints found that support image input', {}, 404),
    refusal('This model does not support audio.'),
  ])('is not tried when the content is: %#', async (reply) => {
    expect(await run(reply)).toEqual([]);
  });
});

test.each([
  'max_tokens is too large: 50000. This model supports at most 100 completion tokens, whereas you provided 50000.',
  'max_tokens: 50000 > 100, which is the maximum allowed number of output tokens for m',
  '`max_completion_tokens` must be less than or equal to `100`, the maximum value for `max_completion_tokens` is less than the `context_window` for this model',
  'Invalid max_tokens value, the valid range of max_tokens is [1, 100]',
  'It has a maxOutputTokens value of 50000 but the supported range is from 1 (inclusive) to 101 (exclusive).',
])("a budget's output limit is given up when it is more than the model allows: %#", async (words) => {
  const { agent, mock } = await serve(({ body }) => (body.max_tokens > 100 ? refusal(words) : 'ok'));
  expect((await agent.run('hi', { budget: { maxTokens: 1_000_000 } })).reply).toBe('ok');
  expect(mock.requests.length).toBeGreaterThan(1);
});

describe('a passing fault', () => {
  test('of the key function is tried again', async () => {
    let asked = 0;
    const apiKey = async () => (asked++ === 0 ? Promise.reject(new Error('vault is shut')) : 'key');
    const { agent } = await serve(['ok'], { provider: { apiKey, maxRetries: 1 } });
    expect((await agent.run('hi')).reply).toBe('ok');
  });

  const limited = (headers) => ({ status: 429, headers });
  test.each([
    refusal('Failed to call a function.', { code: 'tool_use_failed' }),
    stream(frame({ error: { code: 429, message: 'Slow down.' } })),
    gemini([{ retryDelay: '0.01s' }]),
    limited({ 'retry-after': '-1', 'x-ratelimit-reset-tokens': '-1' }),
    limited({ 'retry-after-ms': '5', 'retry-after': '86400' }),
    limited({ 'retry-after': new Date(0).toUTCString() }),
    { status: 503, headers: { 'x-ratelimit-reset-requests': '24h0m0s' } },
    refusal('Timeout exceeded: context deadline exceeded', {}, 504),
    refusal('Rate limit on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000.', {}, 429),
    { status: 502, body: '<h1>Bad gateway</h1>' },
  ])('is tried again: %#', async (reply) => {
    const { agent } = await serve([reply, 'ok'], { provider: { maxRetries: 1 } });
    expect((await agent.run('hi')).reply).toBe('ok');
  });

  test.each([
    limited({ 'retry-after-ms': '86400000' }),
    limited({ 'retry-after': new Date(Date.now() + 86_400_000).toUTCString() }),
    limited({
      'x-ratelimit-reset-requests': '1s',
      'x-ratelimit-reset-tokens': '23h2m59.56s',
      'x-ratelimit-remaining-tokens': '0',
    }),
    gemini([{ retryDelay: '86400s' }]),
    refusal('Please try again in 23h1m2.5s.', {}, 429),
  ])('is given up when the wait is a day: %#', async (reply) => {
    const { agent } = await serve([reply, 'ok'], { provider: { maxRetries: 1 } });
    expect(await failure(agent.run('hi'))).toMatchObject({ code: 'PROVIDER_ERROR', status: 429 });
  });
});

describe('deadlines', () => {
  const slowly = (first, each) => ({ raw: [first, ...Array(500).fill(each)], chunkDelayMs: 10 });
  test.each([
    ['firstTokenMs', slowly(text(''), ': keep-alive\n\n'), 2],
    ['silenceMs', slowly(text('a'), ': keep-alive\n\n'), 2],
    ['totalMs', slowly(text('a'), text('a')), 1],
  ])('%s', async (name, reply, attempts) => {
    const { agent, mock } = await serve([reply], { provider: { maxRetries: 1, timeouts: { [name]: 300 } } });
    expect(await failure(agent.run('hi'))).toMatchObject({ code: 'TIMEOUT', message: expect.stringContaining(name) });
    await vi.waitFor(() => expect(mock.stats().aborted).toBe(attempts));
  });
});

describe('input past a limit', () => {
  const mebibyte = 'a'.repeat(2 ** 20);
  test.each([
    ['a giant frame', () => ['data: "', ...Array(17).fill(mebibyte)], /16 MiB in one frame/],
    ['endless comments', () => Array(17).fill(`: ${mebibyte}\n\n`), /with no output/],
    ['endless text', () => Array(17).fill(text(mebibyte)), /reply of more than 16 MiB/],
    ['endless single letters', () => Array(1025).fill(text('a').repeat(1024)), /pieces/],
    ['endless calls', () => Array.from({ length: 1025 }, (_, index) => callDelta({ index, name: 'a' })), /1024 tool/],
    ['endless lines', () => ['line\n'.repeat(9999)], /not a model's reply/],
  ])('%s fails its own turn alone', async (_, packets, message) => {
    const script = ({ lastUserText }) =>
      lastUserText === 'bad' ? { raw: packets(), keepOpen: true } : { text: [...'fine'], chunkDelayMs: 20 };
    const { agent } = await serve(script);
    const [error, outcome] = await Promise.all([failure(agent.run('bad')), agent.run('good')]);
    expect(error).toMatchObject({ code: 'PROVIDER_ERROR', message: expect.stringMatching(message) });
    expect(outcome.reply).toBe('fine');
  });
});
