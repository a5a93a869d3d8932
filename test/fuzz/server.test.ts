import * as fc from 'fast-check';
import { createApp } from 'rookery/server';
import { expect, test } from 'vitest';
import { assertSendable, startFleet } from '../support/fleet.js';
import { awkwardText, damaged, forAll, madeOf, oneOf, optional, SLIP } from '../support/fuzz.js';

const token = 'a-made-up-token-for-these-tests';

/** Requests are handed to the app, so the names in their headers are only judged. */
async function startApp(options = {}) {
  const { runtime, mock } = await startFleet({ workers: 1 });
  runtime.agent({ id: 'a' });
  const app = await createApp(runtime, { token, ...options });
  const headers = { authorization: `Bearer ${token}` };
  const post = (path, body) => app.request(path, { method: 'POST', headers, body: JSON.stringify(body) });
  return { app, post, mock };
}

test('each member of a JSON-RPC batch gets the answer that the specification gives it', async () => {
  const { post } = await startApp();
  const member = fc.record({
    jsonrpc: oneOf('2.0', '2.0', '2.0', '1.0', 2, undefined),
    method: oneOf('agent.list', 'agent.list', 'agent.lost', 'constructor', '', 7, undefined),
    params: oneOf(undefined, {}, [], { stray: 1 }, 'text', null),
    id: fc.oneof(fc.integer(), awkwardText, oneOf(undefined, null, true, {})),
  });
  const answersTo = (request) => {
    const { jsonrpc, method, params, id } = Object(request);
    const isId = id === null || typeof id === 'string' || typeof id === 'number';
    const isSound = jsonrpc === '2.0' && typeof method === 'string' && params !== 'text' && params !== null;
    if (!isSound || !(isId || id === undefined)) return [[isId ? id : null, -32600]];
    if (id === undefined) return [];
    return [[id, method === 'agent.list' ? params?.stray && -32602 : -32601]];
  };
  const batch = fc.array(fc.oneof({ arbitrary: member, weight: 8 }, oneOf(1, null, [])), { minLength: 1 });
  await forAll(200, batch, async (requests) => {
    const response = await post('/rpc', requests);
    const answers = response.status === 204 ? [] : await response.json();
    expect(answers.map(({ id, error }) => [id, error?.code])).toEqual(requests.flatMap(answersTo));
  });
});

const history = [
  { role: 'user', content: [{ type: 'text', text: 'Hi' }] },
  { role: 'assistant', content: '', toolCalls: [{ id: 'c', name: 'get', arguments: '{}' }] },
  { role: 'tool', toolCallId: 'c', content: 'got' },
];
const CALLS = {
  'turn.run': {
    agent: 'a',
    message: 'Hi',
    session: 's',
    temperature: 1,
    disallowTools: ['x*'],
    maxSteps: 2,
    output: { type: 'object', properties: { a: { enum: [1] } }, required: [] },
  },
  'session.append': { agent: 'a', session: 't', messages: history },
  'session.list': { agent: 'a', after: 'a', limit: 1 },
  'agent.create': { id: 'b', systemPrompt: 'Be brief.', access: 'readonly', concurrency: 1 },
  'approval.decide': { agent: 'a', id: 'none', decision: 'deny' },
};

test('a damaged parameter is the fault of the caller, never of the server', async () => {
  const { post } = await startApp();
  const calls = Object.entries(CALLS).map(([method, params]) =>
    fc.record({ method: fc.constant(method), params: damaged(params) }),
  );
  await forAll(400, fc.oneof(...calls), async (call) => {
    const { error, result } = await (await post('/rpc', { jsonrpc: '2.0', id: 1, ...call })).json();
    if (result) return;
    expect(error.data.code, error.message).toMatch(/^(INVALID_\w+|\w+_NOT_FOUND|DUPLICATE_ID|STEP_LIMIT)$/);
    expect(error.message).not.toMatch(SLIP);
  });
});

test('any conversation reaches the model through the OpenAI route as it was sent', async () => {
  const { post, mock } = await startApp();
  const text = awkwardText.map((each) => `x${each}`);
  await forAll(40, text, fc.array(fc.tuple(text, text), { maxLength: 3 }), text, async (system, rounds, last) => {
    const messages = [
      { role: 'system', content: system },
      ...rounds.flatMap(([asked, said]) => [
        { role: 'user', content: asked },
        { role: 'assistant', content: said },
      ]),
      { role: 'user', content: last },
    ];
    const { choices } = await (await post('/v1/chat/completions', { model: 'a', messages })).json();
    expect(mock.requests.at(-1).body.messages).toEqual(messages);
    expect(choices[0].message.content).toBe(`re: ${last}`);
  });
});

test('a damaged chat request is refused before the model is called, or else sent on in a valid form', async () => {
  const { post, mock } = await startApp();
  const request = {
    model: 'a',
    messages: [
      { role: 'developer', content: [{ type: 'text', text: 'Be brief.' }] },
      {
        role: 'user',
        content: [{ type: 'image_url', image_url: { url: 'data:image/png;base64,AA==', detail: 'low' } }],
      },
      { role: 'assistant', content: null, tool_calls: [{ id: 'c', function: { name: 'get', arguments: '{}' } }] },
      { role: 'tool', tool_call_id: 'c', content: [{ type: 'text', text: 'got' }] },
      { role: 'user', content: 'Hi' },
    ],
    ...{ n: 1, stop: ['x'], max_tokens: 9, seed: 1, response_format: { type: 'text' } },
  };
  await forAll(300, damaged(request), async (body) => {
    const before = mock.stats().requests;
    const response = await post('/v1/chat/completions', body);
    const { error } = await response.json();
    expect([200, 400, 404], error?.message).toContain(response.status);
    expect(mock.stats().requests - before).toBe(error ? 0 : 1);
    expect(error?.message ?? JSON.stringify(mock.requests.at(-1).body)).not.toMatch(SLIP);
    if (!error) assertSendable(mock.requests.at(-1).body.messages);
  });
});

test('a request passes if and only if its Host is allowed, and its Origin is that or is allowed', async () => {
  const { app } = await startApp({ allowedHosts: ['Own.test'], allowedOrigins: ['https://app.test'] });
  const allowed = oneOf('localhost', 'OWN.test', '127.0.0.1', '[::1]');
  const nearly = fc
    .tuple(allowed, madeOf([...'.-@/ ,', 'x', '.other.test', 'localhost'], 3, 1), fc.boolean())
    .map(([name, more, isBefore]) => (isBefore ? more + name : name + more).replace(/^ | $/g, '_'));
  const hosts = fc.tuple(fc.oneof(allowed, nearly), oneOf('', ':80', ':7788')).map((parts) => parts.join(''));
  const origins = optional(
    fc.oneof(
      oneOf('own', 'null', 'https://app.test', 'http://app.test', 'https://app.test.other.test'),
      hosts.map((host) => `http://${host}`),
    ),
  );
  await forAll(500, hosts, origins, async (host, given) => {
    const own = `http://${host.toLowerCase()}`;
    const origin = given === 'own' ? own : given;
    const { status, headers } = await app.request('/health', { headers: { host, ...(origin && { origin }) } });
    const isAllowed = /^(localhost|own\.test|127\.0\.0\.1|\[::1\])(:\d+)?$/i.test(host);
    expect(status).toBe(isAllowed && [undefined, own, 'https://app.test'].includes(origin) ? 200 : 403);
    expect(headers.get('access-control-allow-origin')).toBe(isAllowed && origin === 'https://app.test' ? origin : null);
  });
});
