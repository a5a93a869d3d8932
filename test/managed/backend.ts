import { Runtime } from 'rookery';
import { managed } from 'rookery/managed';
import { startMock } from 'rookery/testing';
import { onTestFinished } from 'vitest';
import { echo } from '../support/fleet.js';
import { startJsonServer } from '../support/json-server.js';

export const KEY = 'th_live_0123456789abcdef';
export const ok = (data) => ({ body: { success: true, data } });
export const NO_CREDITS = {
  status: 400,
  body: { success: false, error: 'Top up', errorCode: 'USER_INSUFFICIENT_CREDITS' },
};

const found = () =>
  ok({
    results: [{ title: 'Rook', url: 'https://example.com/rook', excerpts: ['A crow.', 'Social.'] }],
    costUsd: 0.25,
  });

const ROUTES = {
  'GET /openai/v1/models': () => ({ body: { object: 'list', data: [{ id: 'b' }, { id: 'a' }] } }),
  'POST /parallel/search': found,
  'POST /exa/search': found,
  'GET /composio/toolkits': () => ok({ toolkits: ['slack', 'gmail', 'notion'] }),
  'GET /composio/connections': () => ok({ connections: [{ id: 'ca_1', toolkit: 'gmail', status: 'ACTIVE' }] }),
  'GET /composio/tools': ({ query }) => {
    const parameters = { type: 'object', properties: { to: { type: 'string' } } };
    const name = `${query.toolkit.toUpperCase()}_SEND`;
    return ok({ tools: [{ type: 'function', function: { name, description: 'Send', parameters } }] });
  },
  'POST /composio/authorize': () => ok({ connectUrl: 'https://example.com/consent', connectionId: 'ca_new' }),
  'POST /composio/execute': () => ok({ data: { id: 'm1' }, successful: true, error: null, costUsd: 0.5 }),
};

/** A local server that speaks the backend's contract, with the mock as its model, and a runtime on it. */
export async function startBackend({ script = echo, routes = {}, options = {}, ...runtimeOptions } = {}) {
  const mock = await startMock({ script });
  onTestFinished(() => mock.close());
  const chat = async ({ body }) => {
    const reply = await fetch(`${mock.baseUrl}/chat/completions`, { method: 'POST', body: JSON.stringify(body) });
    const headers = { 'content-type': reply.headers.get('content-type') };
    return { status: reply.status, headers, body: await reply.text() };
  };
  const server = await startJsonServer((request, response) => {
    const { method, path, headers } = request;
    const isInference = path.startsWith('/openai/');
    if (isInference ? headers.authorization !== `Bearer ${KEY}` : headers['x-api-key'] !== KEY) {
      return { status: 401, body: { success: false, message: 'Bad key' } };
    }
    const name = `${method} ${isInference ? path : path.split('/agent-integrations')[1]}`;
    const route = { 'POST /openai/v1/chat/completions': chat, ...ROUTES, ...routes }[name];
    return route ? route(request, response) : { status: 404, body: { success: false, error: 'No route' } };
  });
  const backend = managed({ apiKey: KEY, baseUrl: server.url, maxRetries: 0, ...options });
  const runtime = await Runtime.start({ backend, workers: 1, ...runtimeOptions });
  onTestFinished(() => runtime.close({ drainMs: 0 }));
  return {
    mock,
    server,
    backend,
    runtime,
    sentTo: (end) => server.requests.filter(({ path }) => path.endsWith(end)),
    call: (name, params) =>
      runtime.operations.get(name).call(params, { runtime, signal: new AbortController().signal }),
  };
}
