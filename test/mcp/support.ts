import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { Access, McpServer } from 'rookery';
import { onTestFinished } from 'vitest';
import { startFleet } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';
import { brain } from './fixtures/brain.js';

/** A message is a JSON list of calls to make, one after another. The reply lists their results, or with no calls the tools. */
export function script({ lastUserText, toolResults, body }) {
  const calls = JSON.parse(lastUserText);
  if (calls.length === 0) return JSON.stringify(body.tools?.map((tool) => tool.function.name) ?? []);
  const next = calls[toolResults.length];
  return next
    ? { toolCalls: [{ name: next[0], arguments: JSON.stringify(next[1] ?? {}) }] }
    : JSON.stringify(toolResults);
}

export async function callAll(agent, calls, options?) {
  return JSON.parse((await agent.run(JSON.stringify(calls), options)).reply);
}

export const toolsOf = (agent) => callAll(agent, []);
export const call = async (agent, name, input?, options?) => (await callAll(agent, [[name, input]], options))[0];

/** A fleet, and an agent with full access that has these servers. `add` makes another. */
export async function startWith(...servers) {
  const fleet = await startFleet({ script, workers: 1 });
  let count = 0;
  const add = (mcp, options = {}) => fleet.runtime.agent({ id: `a${count++}`, access: Access.full(), mcp, ...options });
  return { ...fleet, add, agent: add(servers) };
}

/** A stdio server named `s`. `seen` lists what its processes have been sent, and their starts. */
export function stdioFixture(options = {}, behaviour = {}) {
  const log = join(tempFolder(), 'log');
  const args = [resolve('test/mcp/fixtures/stdio-server.js'), JSON.stringify({ log, ...behaviour })];
  const settings = { name: 's', command: process.execPath, args, ...options };
  const lines = () => (existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n') : []);
  const seen = (method) =>
    lines()
      .map((line) => JSON.parse(line))
      .filter((entry) => entry.method === method);
  return { server: McpServer.stdio(settings), settings, seen };
}

/** A zombie, which a container may never collect, is not running. */
export function isRunning(pid) {
  try {
    return !execFileSync('ps', ['-o', 'stat=', '-p', `${pid}`], { encoding: 'utf8' })
      .trim()
      .startsWith('Z');
  } catch (error) {
    if (error.status === 1) return false;
    throw error;
  }
}

/** A Streamable HTTP server. `intercept` may answer a request itself, and then returns true. */
export async function httpFixture({ sse = true, unknownSession = 404, intercept = (_entry, _response) => false } = {}) {
  const requests = [];
  const sessions = new Set();
  const streams = new Set();
  const event = (message) => `data: ${JSON.stringify(message)}\n\n`;
  const notify = (message) => {
    for (const stream of streams) stream.write(event(message));
  };
  const answer = brain({ notify });
  const http = createServer(async (request, response) => {
    const { method: verb, url, headers } = request;
    const message = JSON.parse((await text(request)) || '{}');
    const entry = { verb, url, headers, ...message, isClosed: false };
    requests.push(entry);
    response.on('close', () => {
      entry.isClosed = true;
      streams.delete(response);
    });
    if (intercept(entry, response)) return;
    if (message.method === 'initialize') {
      const id = randomUUID();
      sessions.add(id);
      response.setHeader('mcp-session-id', id);
    } else if (!sessions.has(headers['mcp-session-id'])) return response.writeHead(unknownSession).end('Unknown');
    if (verb === 'DELETE') sessions.delete(headers['mcp-session-id']);
    if (verb !== 'GET' && message.id === undefined) return response.writeHead(202).end();
    response.writeHead(200, { 'content-type': sse || verb === 'GET' ? 'text/event-stream' : 'application/json' });
    response.flushHeaders();
    if (verb === 'GET') return streams.add(response);
    const reply = answer(message);
    if (reply) response.end(sse ? event(reply) : JSON.stringify(reply));
  });
  const stop = () => {
    http.close();
    http.closeAllConnections();
  };
  onTestFinished(stop);
  await once(http.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${http.address().port}/mcp`;
  const seen = (kind) => requests.filter(({ method, verb }) => (method ?? verb) === kind);
  return { url, server: McpServer.http({ name: 's', url }), requests, seen, sessions, streams, stop };
}
