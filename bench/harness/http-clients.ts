// The server's clients, in a process of their own so that their CPU is not counted against it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { messageFor, REPLY } from '../workload.ts';

export type Way = keyof typeof WAYS;

export interface Order {
  url: string;
  token: string;
  way: Way;
  /** Client number N asks `agent-N`. */
  clients: number;
  /** Each makes at least one call, and goes on for this long. */
  ms: number;
}

const framesOf = (body: string) =>
  body
    .split('\n\n')
    .flatMap((frame) => (frame.startsWith('data: {') ? [JSON.parse(frame.slice('data: '.length))] : []));

const rpc = (agent: string) => ({
  jsonrpc: '2.0',
  id: 1,
  method: 'turn.run',
  params: { agent, message: messageFor(agent) },
});
const chat = (model: string) => ({ model, messages: [{ role: 'user', content: messageFor(model) }] });

const WAYS = {
  rpc: { path: '/rpc', body: rpc, reply: (body: string) => JSON.parse(body).result.reply },
  rpcStream: {
    path: '/rpc',
    body: rpc,
    reply: (body: string) =>
      framesOf(body)
        .map(({ params }) => params?.event.text ?? '')
        .join(''),
  },
  chat: {
    path: '/v1/chat/completions',
    body: chat,
    reply: (body: string) => JSON.parse(body).choices[0].message.content,
  },
  chatStream: {
    path: '/v1/chat/completions',
    body: (model: string) => ({ ...chat(model), stream: true }),
    reply: (body: string) =>
      framesOf(body)
        .map(({ choices }) => choices[0].delta.content ?? '')
        .join(''),
  },
};

const agent = new Agent({ keepAlive: true });

async function call({ url, token, way }: Order, id: string): Promise<void> {
  const { path, body, reply } = WAYS[way];
  const headers = { authorization: `Bearer ${token}`, accept: way === 'rpcStream' ? 'text/event-stream' : '*/*' };
  const sent = request(url + path, { method: 'POST', agent, headers }).end(JSON.stringify(body(id)));
  const [response] = await once(sent, 'response');
  assert.equal(reply(await text(response)), REPLY);
}

process.on('disconnect', () => process.exit());
process.on('message', async (order: Order) => {
  const end = performance.now() + order.ms;
  let calls = 0;
  const client = async (_: unknown, at: number): Promise<void> => {
    do {
      await call(order, `agent-${at}`);
      calls++;
    } while (performance.now() < end);
  };
  await Promise.all(Array.from({ length: order.clients }, client));
  process.send?.(calls);
});
