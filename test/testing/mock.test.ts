import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import OpenAI from 'openai';
import { Runtime } from 'rookery';
import { startMock } from 'rookery/testing';
import { describe, expect, test, vi } from 'vitest';

const clientOf = (mock, apiKey = 'key') => new OpenAI({ baseURL: mock.baseUrl, apiKey, maxRetries: 0 });
const user = (content) => ({ role: 'user', content });
const ask = (mock, more = {}, apiKey = undefined) =>
  clientOf(mock, apiKey).chat.completions.create({ model: 'm', messages: [user('Hi')], ...more });
const replyOf = async (mock, more = {}) => (await ask(mock, more)).choices[0].message;
const post = (mock, body, path = '/chat/completions') => fetch(mock.baseUrl + path, { method: 'POST', body });

async function streamed(mock, more = {}, chunks = []) {
  for await (const chunk of await ask(mock, { stream: true, ...more })) chunks.push(chunk);
  return chunks;
}

describe('completions', () => {
  test('an array is used in order, and its last reply repeats', async () => {
    await using mock = await startMock({ script: ['one', { text: ['t', 'wo'] }] });
    for (const text of ['one', 'two', 'two']) expect((await replyOf(mock)).content).toBe(text);
    expect(mock.requests[2]).toMatchObject({
      path: '/v1/chat/completions',
      headers: { authorization: 'Bearer key' },
      body: { model: 'm', messages: [user('Hi')] },
      aborted: false,
    });
  });

  test.each([0, 2])("a stream has OpenAI's frames, %i ms apart", async (chunkDelayMs) => {
    const usage = { inputTokens: 7, outputTokens: 3 };
    await using mock = await startMock({ script: [{ reasoning: 'Hm', text: ['a', '🐦'], usage }], chunkDelayMs });
    const chunks = await streamed(mock, { stream_options: { include_usage: true } });
    expect(chunks.map(({ choices }) => choices[0]?.delta)).toEqual([
      { role: 'assistant', content: '', refusal: null },
      { reasoning_content: 'Hm' },
      { content: 'a' },
      { content: '🐦' },
      {},
      undefined,
    ]);
    expect(chunks[4].choices[0].finish_reason).toBe('stop');
    expect(chunks[5].usage).toEqual({ prompt_tokens: 7, completion_tokens: 3, total_tokens: 10 });
    const envelope = { id: chunks[0].id, object: 'chat.completion.chunk', model: 'm', created: expect.any(Number) };
    for (const chunk of chunks) expect(chunk).toMatchObject(envelope);
    expect(await (await post(mock, '{"stream":true}')).text()).toMatch(/"stop"}]}\n\ndata: \[DONE]\n\n$/);
  });

  test('usage is counted from the request and the reply, or left out', async () => {
    await using mock = await startMock({ script: ['12345678', { text: 'x', usage: null }] });
    const { usage } = await ask(mock, { messages: [user('x'.repeat(4000))] });
    expect(usage.completion_tokens).toBe(2);
    expect(usage.prompt_tokens).toBeGreaterThan(1000);
    expect((await ask(mock)).usage).toBeUndefined();
  });

  test('tool calls get new ids each time, streamed or not', async () => {
    const toolCalls = [
      { name: 'a', input: { n: 1 } },
      { name: 'b', arguments: '{broken', id: 'mine' },
    ];
    await using mock = await startMock({ script: [{ toolCalls }] });
    const stream = clientOf(mock).chat.completions.stream({ model: 'm', messages: [user('Hi')] });
    const choices = [(await stream.finalChatCompletion()).choices[0], (await ask(mock)).choices[0]];
    for (const { finish_reason, message } of choices) {
      expect(finish_reason).toBe('tool_calls');
      expect(message.tool_calls).toMatchObject([
        { type: 'function', function: { name: 'a', arguments: '{"n":1}' } },
        { id: 'mine', function: { name: 'b', arguments: '{broken' } },
      ]);
    }
    expect(choices[0].message.tool_calls[0].id).not.toBe(choices[1].message.tool_calls[0].id);
  });

  test('a function sees the current turn, and can hold its reply', async () => {
    let release = () => {};
    const held = new Promise((resolve) => {
      release = resolve;
    });
    await using mock = await startMock({
      script: ({ index, lastUserText, toolResults }) => held.then(() => `${index} ${lastUserText} ${toolResults}`),
    });
    const result = (content) => ({ role: 'tool', content });
    const reply = replyOf(mock, {
      messages: [user('old'), result('stale'), user([{ type: 'text', text: 'new' }]), result('a'), result('b')],
    });
    await mock.waitForRequests(1);
    expect(mock.stats()).toMatchObject({ requests: 1, open: 1, connections: 1 });
    release();
    expect((await reply).content).toBe('0 new a,b');
  });

  test('a reply comes no sooner than its latency and pacing allow', async () => {
    await using mock = await startMock({ script: [{ text: ['a', 'b', 'c'], chunkDelayMs: 30 }], latencyMs: 60 });
    const start = performance.now();
    await streamed(mock);
    expect(performance.now() - start).toBeGreaterThanOrEqual(120);
  });

  test('with no script, it calls the first tool and then echoes', async () => {
    await using mock = await startMock();
    const properties = { id: { type: 'string' }, kind: { enum: ['x', 'y'] }, n: { type: 'integer', minimum: 5 } };
    const parameters = { type: 'object', properties, required: ['id', 'kind', 'n'] };
    const tools = [{ type: 'function', function: { name: 'find', parameters } }];
    const call = await replyOf(mock, { tools });
    expect(JSON.parse(call.tool_calls[0].function.arguments)).toEqual({ id: 'Hi', kind: 'x', n: 5 });
    const messages = [user('Hi'), call, { role: 'tool', content: 'found' }];
    expect((await replyOf(mock, { tools, messages })).content).toMatch(/"Hi".*found/);
    expect((await clientOf(mock).models.list()).data[0].id).toBe('mock');
  });
});

test('an agent reaches the mock through its provider', async () => {
  await using mock = await startMock({ script: ['Hello'] });
  await using runtime = await Runtime.start({ provider: mock.provider({ apiKey: 'mine' }) });
  expect((await runtime.agent({ id: 'greeter' }).run('Hi')).reply).toBe('Hello');
  expect(mock.requests).toMatchObject([{ headers: { authorization: 'Bearer mine' }, body: { model: 'mock' } }]);
});

describe('faults', () => {
  test('an HTTP error has its status, headers and body', async () => {
    const html = { status: 502, body: '<html>', headers: { 'Content-Type': 'text/html' } };
    await using mock = await startMock({ script: [{ status: 503 }, html] });
    await expect(ask(mock)).rejects.toMatchObject({ status: 503, message: expect.stringContaining('Unavailable') });
    const response = await post(mock, '{}');
    expect([response.status, response.headers.get('content-type')]).toEqual([502, 'text/html']);
    expect(await response.text()).toBe('<html>');
  });

  test('reset breaks the socket after the text', async () => {
    await using mock = await startMock({ script: [{ text: 'part', fault: 'reset' }] });
    const chunks = [];
    await expect(streamed(mock, {}, chunks)).rejects.toMatchObject({ cause: { code: 'ECONNRESET' } });
    expect(chunks.at(-1).choices[0].delta.content).toBe('part');
    await vi.waitFor(() => expect(mock.stats()).toMatchObject({ open: 0, aborted: 0 }));
  });

  test('eof ends with no finish reason and no [DONE]', async () => {
    await using mock = await startMock({ script: [{ text: 'part', fault: 'eof' }] });
    expect(await (await post(mock, '{"stream":true}')).text()).toMatch(/"part".*"finish_reason":null}]}\n\n$/);
  });

  test('stall stays open until the client hangs up', async () => {
    await using mock = await startMock({ script: [{ text: 'part', fault: 'stall' }] });
    for await (const chunk of await ask(mock, { stream: true })) if (chunk.choices[0].delta.content) break;
    await vi.waitFor(() => expect(mock.requests[0].aborted).toBe(true));
    expect(mock.stats()).toMatchObject({ open: 0, peakOpen: 1, aborted: 1 });
  });

  test('raw packets arrive as they were cut, on any path', async () => {
    const bytes = Buffer.from('data: 🐦\n\n');
    const raw = [bytes.subarray(0, 8), bytes.subarray(8)];
    await using mock = await startMock({ script: [{ raw }] });
    // Node's client joins the chunks of one read, so this reads their framing.
    const socket = connect(Number(new URL(mock.baseUrl).port), '127.0.0.1');
    socket.write('POST /v1/responses HTTP/1.1\r\nhost: mock\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}');
    const framed = raw.map((packet) => `${packet.length}\r\n${packet.toString('latin1')}\r\n`).join('');
    expect((await buffer(socket)).toString('latin1')).toContain(`\r\n\r\n${framed}0\r\n`);
  });

  test('closing drops open streams and fails waits', async () => {
    const mock = await startMock({ script: [{ raw: [], keepOpen: true }] });
    const response = await post(mock, '{}');
    const waiting = expect(mock.waitForRequests(2)).rejects.toMatchObject({ code: 'CANCELLED' });
    await mock.close();
    await waiting;
    await expect(response.text()).rejects.toThrow('terminated');
  });

  test('the rate limit is for each key, and a refusal uses up no reply', async () => {
    await using mock = await startMock({ script: ['a', 'b', 'c'], rateLimit: { requestsPerMinute: 1 }, record: false });
    await ask(mock);
    const error = await ask(mock).catch((thrown) => thrown);
    expect(error).toMatchObject({ status: 429, code: 'rate_limit_exceeded' });
    expect(Number(error.headers.get('retry-after-ms'))).toBeGreaterThan(30_000);
    expect((await ask(mock, {}, 'other')).choices[0].message.content).toBe('b');
    expect(mock.stats()).toMatchObject({ requests: 3, refused: 1 });
    expect(mock.requests).toEqual([]);
  });
});

describe('bad input', () => {
  test.each([
    [{ latency: 5 }, "Did you mean 'latencyMs'"],
    [{ script: [] }, "'script' must be"],
    [{ script: [{ txt: 'a' }] }, "Did you mean 'text'"],
    [{ script: [{ toolCalls: [{}] }] }, "'name' is required"],
    [{ rateLimit: {} }, "'requestsPerMinute' is required"],
  ])('%j is refused', async (options, words) => {
    await expect(startMock(options)).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining(words),
    });
  });

  test('a port in use is named', async () => {
    await using mock = await startMock();
    const { port } = new URL(mock.baseUrl);
    await expect(startMock({ port: Number(port) })).rejects.toThrow(`cannot listen on port ${port}`);
  });

  test('a bad request or a broken script is answered, with the reason', async () => {
    await using mock = await startMock({ script: ({ index }) => (index === 0 ? { fault: 'melt' } : 'fine') });
    await expect(ask(mock)).rejects.toMatchObject({ status: 400, message: expect.stringContaining("'fault' must") });
    expect((await post(mock, '{nope')).status).toBe(400);
    expect((await post(mock, '{}', '/embeddings')).status).toBe(404);
  });
});
