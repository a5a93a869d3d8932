import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import OpenAI from 'openai';
import { zodResponseFormat } from 'openai/helpers/zod';
import { Access } from 'rookery';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { collect, failure, gate, holding, simpleTool } from '../support/fleet.js';
import { startServer } from '../support/server.js';

async function startChat(options = {}, agentOptions = {}) {
  const server = await startServer(options);
  const agent = server.runtime.agent({ id: 'helper', systemPrompt: 'You help.', ...agentOptions });
  const client = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: server.token });
  return { ...server, agent, client, chat: client.chat.completions };
}

const asking = (content, more = {}) => ({ model: 'helper', messages: [{ role: 'user', content }], ...more });

test('the models are the agents', async () => {
  const { client, chat } = await startChat();
  expect((await client.models.list()).data).toMatchObject([{ id: 'helper', object: 'model' }]);
  expect((await client.models.retrieve('helper')).id).toBe('helper');
  for (const model of ['nobody', 'GPT-4.1'])
    expect(await failure(chat.create(asking('Hi', { model })))).toBeInstanceOf(OpenAI.NotFoundError);
});

test(`the client's whole conversation reaches the model after the agent's prompt, and none of it is stored`, async () => {
  const { chat, mock, agent } = await startChat({
    script: [{ text: 'Blue.', usage: { inputTokens: 9, outputTokens: 2 } }],
  });
  const history = [
    { role: 'user', content: 'Remember blue.' },
    { role: 'assistant', content: 'I will.' },
    {
      role: 'user',
      content: [
        { type: 'text', text: 'Which?' },
        { type: 'image_url', image_url: { url: 'data:image/png;base64,AA==' } },
      ],
    },
  ];
  const messages = [{ role: 'system', content: 'Be brief.' }, ...history];
  const completion = await chat.create({
    model: 'helper',
    messages,
    temperature: 0.5,
    stop: 'END',
    seed: null,
    user: 'u',
    tools: [],
  });
  expect(completion).toMatchObject({
    object: 'chat.completion',
    model: 'helper',
    choices: [{ message: { role: 'assistant', content: 'Blue.' }, finish_reason: 'stop' }],
    usage: { prompt_tokens: 9, completion_tokens: 2, total_tokens: 11 },
  });
  const sent = {
    messages: [{ role: 'system', content: 'You help.\n\nBe brief.' }, ...history],
    temperature: 0.5,
    stop: ['END'],
  };
  expect(mock.requests[0].body).toMatchObject(sent);
  expect(await agent.sessions.list()).toEqual([]);
});

test('a stream has the text of every step, the finish reason and the usage', async () => {
  const script = [
    { text: 'Looking.', toolCalls: [{ name: 'look' }] },
    { text: ['Found ', 'it 🎉'], chunkDelayMs: 20, finishReason: 'length' },
  ];
  const { chat } = await startChat({ script }, { tools: [simpleTool('look', () => 'here')] });
  const completion = await chat
    .stream(asking('Where?', { stream_options: { include_usage: true } }))
    .finalChatCompletion();
  expect(completion.choices).toMatchObject([
    { message: { role: 'assistant', content: 'Looking.\n\nFound it 🎉' }, finish_reason: 'length' },
  ]);
  expect(completion.usage.total_tokens).toBeGreaterThan(0);
});

test('a schema is kept to, streamed or not, with no trace of an answer that did not fit', async () => {
  const { chat } = await startChat({
    script: ({ body }) => (body.messages.length > 2 ? '```json\n{"n":1}\n```' : 'one'),
  });
  const body = asking('Count.', { response_format: zodResponseFormat(z.object({ n: z.number() }), 'count') });
  for (const completion of [await chat.parse(body), await chat.stream(body).finalChatCompletion()]) {
    expect(completion.choices[0].message.parsed).toEqual({ n: 1 });
  }
});

test('a header names a stored session, and another makes a repeat safe', async () => {
  const { chat, agent, mock } = await startChat();
  const headers = { 'x-rookery-session': 's', 'idempotency-key': 'k' };
  for (let sent = 0; sent < 2; sent++) await chat.create(asking('one'), { headers });
  const messages = ['one', 're: one', 'two'].map((content, at) => ({ role: at % 2 ? 'assistant' : 'user', content }));
  await chat.create({ model: 'helper', messages }, { headers: { 'x-rookery-session': 's' } });
  expect((await agent.sessions.messages('s')).map(({ content }) => content)).toEqual([
    'one',
    're: one',
    'two',
    're: two',
  ]);
  expect(mock.requests).toHaveLength(2);
});

test.each([
  [{ tools: [{ type: 'function', function: { name: 'f' } }] }, `'tools'`],
  [{ n: 2 }, `'n'`],
  [{ messages: [] }, 'from the user'],
  [
    {
      messages: [
        { role: 'robot', content: '' },
        { role: 'user', content: 'Hi' },
      ],
    },
    `'role'`,
  ],
  [{ temperature: 'hot', stream: true }, `'temperature'`],
])('%j is a bad request', async (more, cause) => {
  const { chat } = await startChat();
  expect(await failure(chat.create(asking('Hi', more)))).toMatchObject({
    status: 400,
    message: expect.stringContaining(cause),
  });
});

test.each([false, true])(
  'the client does not repeat a turn that wrote and then failed (stream: %s)',
  async (stream) => {
    let payments = 0;
    const script = ({ toolResults }) => (toolResults.length > 0 ? { status: 500 } : { toolCalls: [{ name: 'pay' }] });
    const tools = [simpleTool('pay', () => ++payments, { effect: 'write' })];
    const { chat } = await startChat({ script, provider: { maxRetries: 0 } }, { access: Access.full(), tools });
    expect(await failure(chat.create(asking('Pay.', { stream })))).toMatchObject({
      status: 502,
      code: 'PROVIDER_ERROR',
    });
    expect(payments).toBe(1);
  },
);

test('a stream that breaks goes on if the retry says the same, and is an error if it does not', async () => {
  const broken = { text: ['one ', 'two '], chunkDelayMs: 30, fault: 'reset' };
  const { chat } = await startChat({ script: [broken, 'one two three', broken, 'something else'] });
  expect(await chat.stream(asking('Count.')).finalContent()).toBe('one two three');
  expect(await failure(collect(await chat.create(asking('Count.', { stream: true }))))).toMatchObject({
    code: 'PROVIDER_ERROR',
  });
});

test('a client that leaves cancels its turn, and a full fleet says when to come back', async () => {
  const { chat, runtime, mock } = await startChat({ script: holding(gate()), maxActiveTurns: 1, maxQueuedTurns: 1 });
  const leaving = new AbortController();
  const calls = [true, false].map((stream) =>
    failure(chat.create(asking('hold', { stream }), { signal: leaving.signal })),
  );
  await expect.poll(() => [mock.requests.length, runtime.stats().queuedTurns]).toEqual([1, 1]);
  const refusal = await failure(chat.create(asking('Hi', { stream: true }), { maxRetries: 0 }));
  expect([refusal.status, refusal.headers.get('retry-after')]).toEqual([429, '1']);
  leaving.abort();
  await Promise.all(calls);
  await expect.poll(() => runtime.stats().failedTurns).toBe(2);
});

test('a client that reads nothing until the end holds up no turn, and loses no text', async () => {
  const pieces = Array.from({ length: 400 }, (_, at) => `${at} `.padEnd(30_000, 'é'));
  const { url, token, runtime } = await startChat({ script: [{ text: pieces, chunkDelayMs: 1 }] });
  const sent = request(`${url}/v1/chat/completions`, { method: 'POST', headers: { authorization: `Bearer ${token}` } });
  const [response] = await once(sent.end(JSON.stringify(asking('Go.', { stream: true }))), 'response');
  await runtime.idle();
  const frames = (await text(response)).split('\n\n').filter((frame) => frame.startsWith('data: {'));
  expect(
    frames.map((frame) => JSON.parse(frame.slice(6)).choices[0].delta.content ?? '').join('') === pieces.join(''),
  ).toBe(true);
});

test('a key that comes again with another conversation is refused, though its last words are the same', async () => {
  const { send, runtime } = await startServer();
  runtime.agent({ id: 'a' });
  const ask = async (question) => {
    const messages = [
      { role: 'user', content: 'Hi' },
      { role: 'assistant', content: question },
      { role: 'user', content: 'Yes.' },
    ];
    const body = JSON.stringify({ model: 'a', messages });
    return (await send('/v1/chat/completions', { method: 'POST', body, headers: { 'idempotency-key': 'k' } })).status;
  };
  expect([await ask('Keep it?'), await ask('Keep it?'), await ask('Cancel it?')]).toEqual([200, 200, 409]);
});

test('nulls that clients send are taken, and what would be misread is refused', async () => {
  const { send, runtime, mock } = await startServer();
  runtime.agent({ id: 'a' });
  const user = { role: 'user', content: 'Hi' };
  const statusOf = async (fields, headers = {}) => {
    const body = JSON.stringify({ model: 'a', messages: [user], ...fields });
    return (await send('/v1/chat/completions', { method: 'POST', body, headers })).status;
  };
  const image = { type: 'image_url', image_url: { url: 'data:image/png;base64,AA', detail: null } };
  const messages = [user, { role: 'assistant', content: null, refusal: 'No.' }, { role: 'user', content: [image] }];
  expect(await statusOf({ messages, stream: null })).toBe(200);
  expect(mock.requests[0].body.messages[1]).toEqual({ role: 'assistant', content: 'No.' });

  expect(await statusOf({ stream: 'true' })).toBe(400);
  expect(await statusOf({ response_format: { type: 'json_schema', schema: { type: 'array' } } })).toBe(400);
  expect(await statusOf({}, { 'x-rookery-session': 'zoé' })).toBe(400);
  expect(mock.requests.length).toBe(1);
});
