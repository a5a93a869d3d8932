import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Runtime } from 'rookery';
import type { Cluster } from 'rookery/cluster';
import type { Server } from 'rookery/server';

// biome-ignore lint/suspicious/noExplicitAny: each case knows what its call gives.
type Json = any;

/** One way in to the same runtime. */
export interface Way {
  turn(agent: string, message: string, session?: string): Promise<string>;
  call?(method: string, params: object): Promise<Json>;
  /** Each call starts a process. */
  isSlow?: true;
}

const CLI = fileURLToPath(new URL('cli.js', import.meta.resolve('rookery')));

function withTurn(call: NonNullable<Way['call']>): Way {
  return { call, turn: async (agent, message, session) => (await call('turn.run', { agent, message, session })).reply };
}

export function waysInto(runtime: Runtime, { url, token }: Server, cluster: Cluster) {
  const agent = new Agent({ keepAlive: true, maxSockets: 256 });
  const post = async (path: string, body: object, more = {}): Promise<Json> => {
    const sent = request(url + path, { method: 'POST', agent, headers: { authorization: `Bearer ${token}`, ...more } });
    return json((await once(sent.end(JSON.stringify(body)), 'response'))[0]);
  };
  const { signal } = new AbortController();
  return {
    library: {
      turn: async (id, message, session) => (await (await runtime.loadAgent(id)).run(message, { session })).reply,
      call: async (method, params) => runtime.operations.get(method)?.call(params, { runtime, signal }),
    },
    cli: {
      isSlow: true,
      ...withTurn(async (method, params) => {
        const options = { env: { ROOKERY_URL: url, ROOKERY_TOKEN: token }, maxBuffer: Infinity };
        const running = promisify(execFile)(
          process.execPath,
          [CLI, 'call', method, '--json', '--params', '-'],
          options,
        );
        running.child.stdin?.end(JSON.stringify(params));
        return JSON.parse((await running).stdout);
      }),
    },
    rpc: withTurn(async (method, params) => (await post('/rpc', { jsonrpc: '2.0', id: 1, method, params })).result),
    openai: {
      async turn(model, content, session) {
        const body = { model, messages: [{ role: 'user', content }] };
        return (await post('/v1/chat/completions', body, session ? { 'x-rookery-session': session } : {})).choices[0]
          .message.content;
      },
    },
    cluster: { turn: async (id, message, session) => (await cluster.agent(id).run(message, { session })).reply },
  } satisfies Record<string, Way>;
}
