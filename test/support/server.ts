import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { createParser } from 'eventsource-parser';
import { serve } from 'rookery/server';
import { expect } from 'vitest';
import { startFleet } from './fleet.js';
import { startNode } from './process.js';

export function clientOf({ url, token }) {
  const send = (path, { headers = {}, ...init } = {}) =>
    fetch(url + path, { ...init, headers: { authorization: `Bearer ${token}`, ...headers } });
  const post = (body, init = {}) =>
    send('/rpc', { method: 'POST', body: typeof body === 'string' ? body : JSON.stringify(body), ...init });
  /** Resolves to the result, or rejects with the error's `data` and message. */
  const rpc = async (method, params?, init?) => {
    const { result, error } = await (await post({ jsonrpc: '2.0', id: 1, method, params }, init)).json();
    if (error) throw Object.assign(new Error(error.message), error.data, { rpcCode: error.code });
    return result;
  };
  return { url, token, send, post, rpc };
}

/** A fleet with its server, closed when the test ends. */
export async function startServer({ server: options = {}, ...fleetOptions } = {}) {
  const fleet = await startFleet(fleetOptions);
  const server = await serve(fleet.runtime, { port: 0, ...options });
  return { ...fleet, server, ...clientOf(server) };
}

/** `rookery serve` on a free port, once it has printed its address. */
export async function startServeCommand(args, options = {}) {
  const started = startNode(['dist/cli.js', 'serve', '--port', '0', ...args], options);
  await expect.poll(() => started.output.stdout || started.child.exitCode, { timeout: 30_000 }).not.toBeNull();
  expect(started.child.exitCode, started.output.stderr).toBeNull();
  return { ...started, url: started.output.stdout.trim() };
}

/** `fetch` lets nobody choose the Host. */
export function rawRequest(url, { body = undefined, ...options }) {
  return new Promise((resolve, reject) => {
    const onResponse = async (response) => resolve({ status: response.statusCode, body: await text(response) });
    request(url, options, onResponse).on('error', reject).end(body);
  });
}

export async function* eventsOf(body) {
  const parsed = [];
  const parser = createParser({ onEvent: (event) => parsed.push({ ...event, data: JSON.parse(event.data) }) });
  const decoder = new TextDecoder();
  for await (const chunk of body) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    yield* parsed.splice(0);
  }
}

export async function take(events, count) {
  const taken = [];
  while (taken.length < count) taken.push((await events.next()).value);
  return taken;
}
