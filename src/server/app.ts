import { type Context, Hono } from 'hono';
import type { Module, ModuleHost, Runtime } from '../index.js';
import { failureOf } from '../operations/failure.js';
import { fleetOperations } from '../operations/fleet-operations.js';
import { openRpcOf } from '../operations/open-rpc.js';
import { optionChecker, required } from '../protocol/options.js';
import { DASHBOARD_ROUTES, matchTrailingSlash } from './dashboard/routes.js';
import { EventFeed } from './event-feed.js';
import { type Exchange, RETRY_SOON } from './exchange.js';
import { Guard, Refusal } from './guard.js';
import { Metrics } from './metrics.js';
import { errorBody, sendFailure } from './openai/errors.js';
import { chatRoute, modelRoute, modelsRoute } from './openai/routes.js';
import { type AppOptions, GUARD_RULES, isToken } from './options.js';
import { replyFor } from './reply.js';
import { rpcRoute } from './rpc-route.js';

type Route = (exchange: Exchange) => Response | Promise<Response>;

/** The routes on a runtime, and what they hold open. */
export class App {
  readonly hono = new Hono();
  readonly #host: ModuleHost;
  readonly #guard: Guard;
  readonly #feed: EventFeed;
  readonly #metrics: Metrics;

  constructor(host: ModuleHost, options: AppOptions) {
    const { runtime } = host;
    this.#host = host;
    this.#guard = new Guard(options);
    this.#feed = new EventFeed(runtime, options.maxBacklogBytes);
    this.#metrics = new Metrics(runtime);

    this.#open('GET', '/health', ({ reply }) => reply.json(200, { status: 'ok' }));
    this.#open('GET', '/schema', ({ reply }) => reply.json(200, openRpcOf(runtime.operations.values())));
    this.#guarded('POST', '/rpc', rpcRoute);
    this.#guarded('GET', '/events', (exchange) => this.#feed.subscribe(exchange));
    this.#guarded('GET', '/metrics', (exchange) => this.#metrics.respond(exchange));
    this.#guarded('POST', '/v1/chat/completions', chatRoute);
    this.#guarded('GET', '/v1/models', modelsRoute);
    this.#guarded('GET', '/v1/models/:id', modelRoute);
    for (const [path, route] of Object.entries(DASHBOARD_ROUTES)) this.#open('GET', path, route);
    matchTrailingSlash(this.hono);
  }

  /** For a server that has no routes but these. */
  answerTheRest(): void {
    this.hono.notFound((c) =>
      this.#respond(c, () => {
        this.#guard.checkToken(c);
        throw new Refusal(
          404,
          'NOT_FOUND',
          'There is no such route. The methods are at POST /rpc, and /schema lists them.',
        );
      }),
    );
  }

  close(): void {
    this.#feed.close();
    this.#metrics.close();
  }

  #guarded(method: string, path: string, route: Route): void {
    this.#open(method, path, route, true);
  }

  /** One handler does all for a path: middleware would cost each call, and would catch the host's own routes too. */
  #open(method: string, path: string, route: Route, needsToken = false): void {
    this.hono.all(path, (c) =>
      this.#respond(c, (exchange) => {
        const asked = c.req.method;
        if (asked === 'OPTIONS') return preflight(exchange, method);
        if (needsToken) this.#guard.checkToken(c);
        if (asked !== method && (asked !== 'HEAD' || needsToken)) {
          throw new Refusal(405, 'METHOD_NOT_ALLOWED', `Use ${method}.`, { allow: method });
        }
        if (this.#host.closing.aborted) {
          throw new Refusal(
            503,
            'RUNTIME_CLOSED',
            'The server is closing, and took nothing of this request.',
            RETRY_SOON,
          );
        }
        return route(exchange);
      }),
    );
  }

  async #respond(c: Context, route: Route): Promise<Response> {
    let reply = replyFor(c, undefined);
    try {
      const corsHeaders = this.#guard.checkSite(c);
      if (corsHeaders) reply = replyFor(c, corsHeaders);
      return await route({
        runtime: this.#host.runtime,
        request: c.req,
        reply,
        readBody: () => this.#guard.readBody(c),
      });
    } catch (thrown) {
      if (!(thrown instanceof Refusal)) return sendFailure(reply, failureOf(thrown));
      const { status, code, message, headers } = thrown;
      return reply.json(status, errorBody(status, code, message), headers);
    }
  }
}

/** A browser's question of whether its page may call. Only the answer to an allowed origin lets it. */
function preflight({ request, reply }: Exchange, method: string): Response {
  return reply.empty(204, {
    'access-control-allow-methods': method,
    'access-control-allow-headers': request.header('access-control-request-headers') ?? '',
    'access-control-max-age': '600',
  });
}

let appsMade = 0;

/** An app is a module, so that it learns when its runtime closes. A runtime may have several. */
export function useAsModule(runtime: Runtime, hooks: Pick<Module, 'start' | 'stop'>): Promise<AsyncDisposable> {
  return runtime.use({ name: `server-${++appsMade}`, includes: [fleetOperations()], ...hooks });
}

const checkOptions = optionChecker<AppOptions>('createApp', { token: required(isToken), ...GUARD_RULES });

/** The server's routes, for a host to mount in its own app. Its event streams end when the runtime closes. */
export async function createApp(runtime: Runtime, options: AppOptions): Promise<Hono> {
  checkOptions(options);
  let app!: App;
  await useAsModule(runtime, {
    start(host) {
      app = new App(host, options);
    },
    stop: () => app.close(),
  });
  return app.hono;
}
