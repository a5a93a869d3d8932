import { once } from 'node:events';
import { createServer, type Server as HttpServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import type { ModuleHost, Runtime } from '../index.js';
import { messageOf } from '../protocol/errors.js';
import { invalidOption, is, optionChecker } from '../protocol/options.js';
import { endsWithin } from '../protocol/waits.js';
import { warn } from '../protocol/warn.js';
import { App, useAsModule } from './app.js';
import { ADDRESS_RULES, GUARD_RULES, isToken, type ServeOptions } from './options.js';
import { OUTGOING } from './reply.js';
import { newToken, tokenIn } from './token.js';

/** A server that is listening. It drains and closes with its runtime, too. */
export interface Server extends AsyncDisposable {
  readonly url: string;
  readonly token: string;
  /** Takes no more requests, and gives those in flight `drainMs` (30,000). The runtime stays open. */
  close(options?: { drainMs?: number | undefined }): Promise<void>;
}

/** For clients to take what has been written, once no call is running. */
const FLUSH_MS = 2000;
/** Longer than the idle timeouts of common load balancers, so that they are the ones to close a connection. */
const KEEP_ALIVE_MS = 75_000;
/** So that thousands of clients can connect at once. The system's own limit may be lower. */
const BACKLOG = 8192;

class Listener {
  readonly #app: App;
  readonly #http: HttpServer;
  /** Every response but the endless ones of `/events`. */
  readonly #inFlight = new Set<ServerResponse>();
  readonly #drained = Promise.withResolvers<void>();
  readonly #closed = Promise.withResolvers<void>();

  constructor(host: ModuleHost, app: App) {
    this.#app = app;
    const listener = getRequestListener((request, { outgoing }) => app.hono.fetch(request, { [OUTGOING]: outgoing }), {
      overrideGlobalObjects: false,
    });
    const checkDrained = (): void => {
      if (host.closing.aborted && this.#inFlight.size === 0) this.#drained.resolve();
    };
    this.#http = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (incoming, outgoing) => {
      if (incoming.method === 'POST') this.#inFlight.add(outgoing);
      outgoing.on('close', () => this.#inFlight.delete(outgoing) && checkDrained());
      void listener(incoming, outgoing);
    });
    host.closing.addEventListener('abort', () => {
      this.#http.close(() => this.#closed.resolve());
      for (const outgoing of this.#inFlight) outgoing.shouldKeepAlive = false;
      checkDrained();
    });
  }

  async listen(host: string, port: number): Promise<string> {
    try {
      await once(this.#http.listen({ host, port, backlog: BACKLOG }), 'listening');
    } catch (thrown) {
      throw invalidOption('serve', `cannot listen on that 'port' and 'host': ${messageOf(thrown)}.`);
    }
    // With no listener, a failure to accept one connection would end the process.
    this.#http.on('error', (error) => warn('The server could not accept a connection', error));
    const { address, port: bound } = this.#http.address() as AddressInfo;
    const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[address] ?? address;
    return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${bound}`;
  }

  async stop(drainMs: number): Promise<void> {
    await endsWithin(this.#drained.promise, drainMs);
    this.#app.close();
    const sweeper = setInterval(() => this.#http.closeIdleConnections(), 20);
    await endsWithin(this.#closed.promise, this.#inFlight.size > 0 ? 0 : FLUSH_MS);
    clearInterval(sweeper);
    this.#http.closeAllConnections();
  }
}

const checkOptions = optionChecker<ServeOptions>('serve', {
  token: isToken,
  tokenFile: is.text,
  ...ADDRESS_RULES,
  ...GUARD_RULES,
});
const checkClose = optionChecker('server.close', { drainMs: is.delay(0) });

/** Serves a runtime over HTTP, on loopback unless `host` says otherwise. */
export async function serve(runtime: Runtime, options: ServeOptions = {}): Promise<Server> {
  checkOptions(options);
  const { host = '127.0.0.1', port = 7788, tokenFile } = options;
  const token = options.token ?? (tokenFile ? tokenIn(tokenFile) : newToken());
  let listener!: Listener;
  let url!: string;
  // When it is the runtime that closes, every turn has ended by the time that the server stops.
  let drainMs = FLUSH_MS;
  const used = await useAsModule(runtime, {
    async start(moduleHost) {
      const app = new App(moduleHost, { ...options, token });
      app.answerTheRest();
      listener = new Listener(moduleHost, app);
      url = await listener.listen(host, port);
    },
    stop: () => listener.stop(drainMs),
  });
  const close: Server['close'] = async (closeOptions = {}) => {
    checkClose(closeOptions);
    drainMs = closeOptions.drainMs ?? 30_000;
    await used[Symbol.asyncDispose]();
  };
  return Object.defineProperty({ url, token, close, [Symbol.asyncDispose]: () => close() }, 'token', {
    enumerable: false,
  });
}
