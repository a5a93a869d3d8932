import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, RookeryError } from '../protocol/errors.js';
import { inMiB, LIMITS } from '../protocol/limits.js';
import { invalidOption, is, isObject, nested, optionChecker, required, rule } from '../protocol/options.js';
import { Provider } from '../supervisor/providers/provider.js';
import type { ProviderOptions } from '../supervisor/providers/provider-options.js';
import { Clock } from './mock-clock.js';
import { demoModel } from './mock-demo.js';
import { RateLimit } from './mock-rate-limit.js';
import { type MockBody, MockRequest } from './mock-request.js';
import {
  completionResponse,
  errorBody,
  plainResponse,
  rawResponse,
  type Transmission,
  transmit,
} from './mock-response.js';
import {
  checkReply,
  type MockHttpError,
  type MockPacing,
  type MockReply,
  type MockResponder,
  type MockScript,
  pacingRules,
  responderOf,
} from './mock-script.js';

export interface MockOptions extends MockPacing {
  /** Default: a small stand-in model that calls the first tool and then echoes the message. */
  script?: MockScript | undefined;
  /** Default: a free one. */
  port?: number | undefined;
  /** `false` leaves `requests` empty, so that memory stays flat under load. */
  record?: boolean | undefined;
  /** Enforced for each API key. */
  rateLimit?: { requestsPerMinute: number } | undefined;
}

export interface MockStats {
  /** Every POST with a JSON object in it, refused ones included. */
  requests: number;
  /** Refused by `rateLimit`. */
  refused: number;
  /** The client hung up before the reply was complete. */
  aborted: number;
  /** Being answered now. */
  open: number;
  peakOpen: number;
  /** TCP connections accepted. */
  connections: number;
}

const HOST = '127.0.0.1';
/** The system lowers this to its own maximum. */
const BACKLOG = 65_535;
const MAX_BODY_BYTES = 2 * LIMITS.historySize;
const CHAT_PATH = /\/chat\/completions(\?|$)/;
const MODELS_PATH = /^\/v1\/models(\?|$)/;
const MODELS = { object: 'list', data: [{ id: 'mock', object: 'model', created: 0, owned_by: 'rookery' }] };

const checkOptions = optionChecker<MockOptions>('startMock', {
  ...pacingRules,
  script: rule(
    'a function, or an array of one reply or more',
    (value) => typeof value === 'function' || (Array.isArray(value) && value.length > 0),
  ),
  port: is.integer(0, 65_535),
  record: is.boolean,
  rateLimit: nested('startMock, rateLimit', { requestsPerMinute: required(is.number(1)) }),
});

function refusal(status: number, message: string): MockHttpError {
  return { status, body: errorBody(message) };
}

function notFound(method: string | undefined, path: string): MockHttpError {
  return refusal(404, `The mock has no ${method} ${path}. It serves POST /v1/chat/completions and GET /v1/models.`);
}

function tooManyRequests(waitMs: number): MockHttpError {
  return {
    status: 429,
    headers: { 'retry-after-ms': `${waitMs}`, 'retry-after': `${Math.ceil(waitMs / 1000)}` },
    body: errorBody(`Rate limit reached for requests. Try again in ${waitMs}ms.`, 'requests', 'rate_limit_exceeded'),
  };
}

function parseBody(bytes: Buffer): MockBody | undefined {
  try {
    const body: unknown = JSON.parse(bytes.toString());
    return isObject(body) ? body : undefined;
  } catch {
    return undefined;
  }
}

/** A model server on loopback that speaks OpenAI's Chat Completions and follows a script. */
export class Mock implements AsyncDisposable {
  readonly baseUrl: string;
  readonly requests: MockRequest[] = [];
  readonly #server: Server;
  readonly #options: MockOptions;
  readonly #respond: MockResponder;
  readonly #rateLimit: RateLimit | undefined;
  readonly #clock = new Clock();
  readonly #idPrefix = randomBytes(6).toString('hex');
  readonly #stats: MockStats = { requests: 0, refused: 0, aborted: 0, open: 0, peakOpen: 0, connections: 0 };
  readonly #waiters = new Set<() => void>();
  #closed: Promise<unknown> | undefined;

  /** Use `startMock`. */
  constructor(server: Server, respond: MockResponder, options: MockOptions) {
    this.baseUrl = `http://${HOST}:${(server.address() as AddressInfo).port}/v1`;
    this.#server = server;
    this.#options = options;
    this.#respond = respond;
    this.#rateLimit = options.rateLimit && new RateLimit(options.rateLimit.requestsPerMinute);
    server.on('connection', () => this.#stats.connections++);
    server.on('request', (incoming, response) => this.#receive(incoming, response));
  }

  provider(overrides?: Partial<ProviderOptions>): Provider {
    return Provider.openaiCompatible({ baseUrl: this.baseUrl, model: 'mock', ...overrides });
  }

  stats(): MockStats {
    return { ...this.#stats };
  }

  /** Resolves once `count` requests have arrived in all. Rejects with `CANCELLED` if the mock closes first. */
  async waitForRequests(count: number): Promise<MockRequest[]> {
    while (this.#stats.requests < count) {
      if (this.#closed) {
        throw new RookeryError('CANCELLED', `The mock was closed after ${this.#stats.requests} of ${count} requests.`);
      }
      await new Promise<void>((wake) => this.#waiters.add(wake));
    }
    return this.requests;
  }

  /** Drops every connection, open streams too. */
  async close(): Promise<void> {
    this.#closed ??= once(this.#server.close(), 'close');
    this.#server.closeAllConnections();
    this.#clock.stop();
    this.#wakeWaiters();
    await this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #wakeWaiters(): void {
    if (this.#waiters.size === 0) return;
    for (const wake of this.#waiters) wake();
    this.#waiters.clear();
  }

  #receive(incoming: IncomingMessage, response: ServerResponse): void {
    const { method, url = '' } = incoming;
    if (method !== 'POST') {
      const listsModels = method === 'GET' && MODELS_PATH.test(url);
      this.#sendNow(response, listsModels ? { status: 200, body: MODELS } : notFound(method, url));
      return;
    }
    const chunks: Buffer[] = [];
    let size = 0;
    incoming.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MAX_BODY_BYTES) chunks.push(chunk);
    });
    incoming.on('end', () => {
      if (size > MAX_BODY_BYTES) {
        this.#sendNow(response, refusal(413, `The request is over the mock's limit of ${inMiB(MAX_BODY_BYTES)}.`));
        return;
      }
      const body = parseBody(Buffer.concat(chunks.splice(0)));
      if (body) void this.#answer(this.#record(incoming, body), size, response);
      else this.#sendNow(response, refusal(400, 'The request must be a JSON object.'));
    });
  }

  #record({ url = '', headers }: IncomingMessage, body: MockBody): MockRequest {
    const request = new MockRequest(url, headers, body, this.#stats.requests++ - this.#stats.refused);
    if (this.#options.record !== false) this.requests.push(request);
    this.#wakeWaiters();
    return request;
  }

  async #answer(request: MockRequest, bodyBytes: number, response: ServerResponse): Promise<void> {
    const waitMs = this.#rateLimit?.take(`${request.headers.authorization ?? request.headers['api-key']}`);
    if (waitMs) {
      this.#stats.refused++;
      this.#sendNow(response, tooManyRequests(waitMs));
      return;
    }
    const onReset = this.#watch(request, response);
    try {
      const reply = checkReply(await this.#respond(request));
      if (this.#closed) return;
      const latencyMs = reply.latencyMs ?? this.#options.latencyMs ?? 0;
      transmit(response, this.#render(reply, request, bodyBytes), latencyMs, this.#clock, onReset);
    } catch (error) {
      // Not a 500, which clients retry: a mistake in a test should show at once.
      this.#sendNow(response, refusal(400, `The mock's script failed: ${messageOf(error)}`));
    }
  }

  /** Counts the request while it is open. Returns a function that says the mock itself is about to hang up. */
  #watch(request: MockRequest, response: ServerResponse): () => void {
    const stats = this.#stats;
    let wasReset = false;
    stats.peakOpen = Math.max(stats.peakOpen, ++stats.open);
    response.on('close', () => {
      stats.open--;
      request.aborted = !response.writableEnded && !wasReset && !this.#closed;
      if (request.aborted) stats.aborted++;
    });
    return () => {
      wasReset = true;
    };
  }

  #render(reply: Exclude<MockReply, string>, { path, body, index }: MockRequest, bodyBytes: number): Transmission {
    if ('raw' in reply) return rawResponse(reply, reply.chunkDelayMs ?? 0);
    if ('status' in reply) return plainResponse(reply);
    if (!CHAT_PATH.test(path)) return plainResponse(notFound('POST', path));
    const exchange = { body, bodyBytes, serial: this.#idPrefix + index.toString(36) };
    return completionResponse(reply, exchange, reply.chunkDelayMs ?? this.#options.chunkDelayMs ?? 0);
  }

  #sendNow(response: ServerResponse, reply: MockHttpError): void {
    transmit(response, plainResponse(reply), 0, this.#clock);
  }
}

export async function startMock(options: MockOptions = {}): Promise<Mock> {
  checkOptions(options);
  const { script = demoModel, port = 0 } = options;
  const respond = responderOf(script);
  // With no time limits, the only faults that a client meets are the scripted ones.
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0, headersTimeout: 0 });
  try {
    await once(server.listen({ host: HOST, port, backlog: BACKLOG }), 'listening');
  } catch (error) {
    throw invalidOption('startMock', `cannot listen on port ${port} (${messageOf(error)}). Choose another 'port'.`);
  }
  return new Mock(server, respond, options);
}
