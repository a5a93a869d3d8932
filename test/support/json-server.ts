import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/**
 * A server on loopback that records its requests. `answer` gives `{ status, headers, body }`, where a body that is not
 * a string is sent as JSON, or nothing, to leave the response open.
 */
export async function startJsonServer(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { pathname: path, searchParams } = new URL(incoming.url, 'http://127.0.0.1');
    const { method, headers, url } = incoming;
    const sent = await text(incoming);
    const query = Object.fromEntries(searchParams);
    const request = { method, url, path, query, headers, body: sent ? JSON.parse(sent) : undefined, isClosed: false };
    requests.push(request);
    response.on('close', () => Object.assign(request, { isClosed: true }));
    const reply = await answer(request, response);
    if (!reply) return;
    response.writeHead(reply.status ?? 200, { 'content-type': 'application/json', ...reply.headers });
    response.end(typeof reply.body === 'string' ? reply.body : JSON.stringify(reply.body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}
