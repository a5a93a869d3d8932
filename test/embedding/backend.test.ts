import { sign } from 'hono/jwt';
import { startMock } from 'rookery/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { chatWith, framesIn, partsOf } from '../supervisor/response/support.js';
import { calling, gate, holding, textOf } from '../support/fleet.js';
import { startNode, tempFolder } from '../support/process.js';

const SOON = { timeout: 20_000, interval: 10 };
const TOKEN_SECRET = 'a secret for tests';

/** With no script, it runs as a new user would start it. */
async function startBackend(script?, env = {}) {
  const mock = script && (await startMock({ script }));
  onTestFinished(() => mock?.close());
  const flags = mock ? ['--base-url', mock.baseUrl] : [];
  const { child, output, ended } = startNode(['examples/backend/server.js', ...flags], { env: { PORT: '0', ...env } });
  const url = await vi.waitUntil(() => /Listening on (\S+)\n/.exec(output.stdout)?.[1], SOON);

  const withToken = (token) => (path, body?) =>
    fetch(url + path, {
      headers: { authorization: `Bearer ${token}` },
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    });
  const tokens = Array.from(output.stdout.matchAll(/^customer-\d: (\S+)$/gm), ([, token]) => token);
  return { mock, child, ended, url, tokens, withToken, customers: tokens.map(withToken) };
}

const json = async (response) => (await response).json();
const approvalOf = (customer) => vi.waitUntil(async () => (await json(customer('/approvals')))[0], SOON);

test('on the built-in mock, a customer approves a call from the AI SDK client', async () => {
  const { url, tokens, customers } = await startBackend();
  const chat = chatWith({
    headers: { authorization: `Bearer ${tokens[0]}` },
    prepareSendMessagesRequest: ({ id, messages }) => ({
      api: `${url}/sessions/${id}/messages`,
      body: { message: messages.at(-1).parts[0].text, format: 'ai-sdk' },
    }),
  });
  const ended = chat.sendMessage({ text: 'A-1' });
  const { id } = await approvalOf(customers[0]);
  expect((await customers[0](`/approvals/${id}`, { decision: 'approve' })).status).toBe(204);
  await ended;
  expect(partsOf(chat)).toMatchObject([{ approval: { id }, output: 'Order A-1 is cancelled.' }, { type: 'text' }]);
});

test(`a customer cannot reach another's sessions, approvals or orders`, async () => {
  const { customers, mock } = await startBackend(calling({ name: 'cancel_order', input: { orderId: 'A-1' } }));
  const [one, two] = customers;
  const ofOne = await one('/sessions/s/messages', { message: 'private to one' });
  const { id } = await approvalOf(one);
  for (const path of ['/approvals', '/sessions', '/sessions/s/messages']) expect(await json(two(path))).toEqual([]);
  expect((await two(`/approvals/${id}`, { decision: 'approve' })).status).toBe(404);

  const ofTwo = await two('/sessions/s/messages', { message: 'hi' });
  await two(`/approvals/${(await approvalOf(two)).id}`, { decision: 'approve' });
  expect(textOf(await framesIn(ofTwo))).toBe('There is no order A-1.');
  expect(JSON.stringify(mock.requests.at(-1).body)).toContain('premium plan');
  expect(JSON.stringify(mock.requests.at(-1).body)).not.toContain('private to one');

  await one(`/approvals/${id}`, { decision: 'deny' });
  expect(await framesIn(ofOne)).toContainEqual(expect.objectContaining({ isDenied: true }));
});

test('bad tokens, bad bodies and floods are refused', async () => {
  const { url, withToken } = await startBackend(holding(gate()), { TOKEN_SECRET });
  const as = async (sub, secret = TOKEN_SECRET) => withToken(await sign({ sub }, secret));
  expect((await fetch(`${url}/sessions`)).status).toBe(401);
  expect((await (await as('customer-1', 'another secret'))('/sessions')).status).toBe(401);
  expect((await (await as('customer-3'))('/sessions')).status).toBe(403);

  const customer = await as('customer-1');
  const send = (message) => customer('/sessions/s/messages', { message });
  expect((await send(7)).status).toBe(400);
  const flood = await Promise.all(Array.from({ length: 10 }, () => send('hold')));
  expect(flood.map(({ status }) => status).sort()).toEqual([...Array(9).fill(200), 429]);
  expect((await send('x'.repeat(70_000))).status).toBe(413);
});

test('SIGTERM lets turns finish, denies what waits for approval, and loses no session', async () => {
  const held = gate();
  const cancelling = calling({ name: 'cancel_order', input: { orderId: 'A-1' } });
  const script = (request) => (request.lastUserText === 'hold' ? holding(held) : cancelling)(request);
  const env = { TOKEN_SECRET, WORKSPACE: tempFolder() };
  const token = await sign({ sub: 'customer-1' }, TOKEN_SECRET);
  const first = await startBackend(script, env);
  const customer = first.withToken(token);
  const running = await customer('/sessions/running/messages', { message: 'hold' });
  const waiting = await customer('/sessions/waiting/messages', { message: 'cancel' });
  await approvalOf(customer);

  first.child.kill('SIGTERM');
  expect(await framesIn(waiting)).toContainEqual(expect.objectContaining({ isDenied: true }));
  held.open();
  expect((await framesIn(running)).at(-1).outcome.reply).toBe('re: hold');
  expect(await first.ended).toMatchObject({ status: 0, stderr: '' });

  const second = await startBackend(script, env);
  expect(await json(second.withToken(token)('/sessions/running/messages'))).toEqual([
    { role: 'user', content: 'hold' },
    { role: 'assistant', content: 're: hold' },
  ]);
});
