import type { Dispatcher } from 'undici';
import type { Cancellation } from '../protocol/cancellation.js';
import type { Endpoint, KeySource } from '../protocol/endpoint.js';
import type { RookeryError } from '../protocol/errors.js';
import { ModelFailure, type ModelReply, type ReplySink } from '../protocol/model.js';
import { BodyReader } from './body-reader.js';
import { MAX_ERROR_SIZE } from './complaint.js';
import { type Attempt, type ErrorHead, explainError, explainFault, safeCause } from './failures.js';
import { Fault } from './fault.js';
import type { Borrower, Connection } from './pool.js';
import { redactor } from './secrets.js';
import type { Target } from './target.js';
import type { Draft, Wire } from './wire.js';

/** How long the rest of a response is waited for once it can change nothing: after `[DONE]`, or after an error status. */
const LINGER_MS = 1000;
/** A used socket that breaks within a round trip, with no answer, was closed before the request reached it. */
const STALE_MS = 500;

/** What the requests of one model have in common. */
export interface Channel {
  readonly endpoint: Endpoint;
  readonly key: KeySource;
  readonly wire: Wire;
  target(model: string): Target | Promise<Target>;
}

/** One attempt, from asking for the key to the last byte. It is undici's handler itself. */
export class Exchange implements Borrower, Dispatcher.DispatchHandler {
  readonly promise: Promise<ModelReply>;
  readonly #channel: Channel;
  readonly #draft: Draft;
  readonly #sink: ReplySink;
  readonly #cancellation: Cancellation;
  readonly #startedAt = performance.now();
  #resolve!: (reply: ModelReply) => void;
  #reject!: (error: RookeryError) => void;
  #settled = false;
  #key: string | undefined;
  #target: Target | undefined;
  #connection: Connection | undefined;
  /** undici keeps a request's body until the response ends, so it gets a list that is emptied once sent. */
  readonly #body: string[] = [];
  #reader: BodyReader | undefined;
  #error: (ErrorHead & { chunks: Buffer[]; size: number }) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #lingering = false;
  #lastOutputAt = 0;
  #mayBeStaleUntil = 0;

  constructor(channel: Channel, draft: Draft, sink: ReplySink, cancellation: Cancellation) {
    this.#channel = channel;
    this.#draft = draft;
    this.#sink = sink;
    this.#cancellation = cancellation;
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    cancellation.subscribe(this.#fail);
    this.#watch(this.#startedAt);
    const { key } = channel;
    if (typeof key === 'function') void this.#askForKey(key);
    else this.#useKey(key || undefined);
  }

  async #askForKey(ask: () => Promise<string>): Promise<void> {
    try {
      this.#useKey((await ask()) ?? '');
    } catch (thrown) {
      const cause = safeCause(thrown, redactor(this.#channel.endpoint, undefined));
      this.#fail(new ModelFailure('transient', `The 'apiKey' function failed: ${cause.message}`, { cause }));
    }
  }

  #useKey(key: unknown): void {
    if (key !== undefined) {
      this.#key = typeof key === 'string' ? key.trim() : '';
      if (!/^[\x20-\x7e]+$/.test(this.#key)) {
        const problem = "The 'apiKey' cannot go in a header: it must be one line of ASCII text, and not blank.";
        this.#fail(new ModelFailure('permanent', problem, { code: 'INVALID_OPTION' }));
        return;
      }
    }
    try {
      const target = this.#channel.target(this.#draft.request.model);
      if (target instanceof Promise) target.then((ready) => this.#queue(ready)).catch((error) => this.#explain(error));
      else this.#queue(target);
    } catch (thrown) {
      this.#explain(thrown);
    }
  }

  #queue(target: Target): void {
    if (this.#settled) return;
    this.#target = target;
    target.pool.borrow(this);
  }

  /** The body is written only now, so a request that waits for a connection holds no copy of its conversation. */
  onConnection(connection: Connection): void {
    if (!this.#sink.maySend()) {
      this.#target?.pool.giveBack(connection);
      this.#fail(new ModelFailure('withdrawn', 'The request was withdrawn before it was sent.'));
      return;
    }
    this.#connection = connection;
    if (connection.stats.connected) this.#mayBeStaleUntil = performance.now() + STALE_MS;
    this.#write(connection);
  }

  #write(connection: Connection): void {
    try {
      const body = this.#channel.wire.encode(this.#draft);
      this.#body[0] = body;
      const target = this.#target as Target;
      const headers = target.headers(this.#key, Buffer.byteLength(body));
      connection.dispatch({ method: 'POST', path: target.path, headers, body: this.#body as never }, this);
    } catch (thrown) {
      const cause = safeCause(thrown, this.#attempt().redact);
      this.#fail(new ModelFailure('permanent', `The request could not be written: ${cause.message}`, { cause }));
    }
  }

  onRequestStart(): void {
    this.#sink.sent();
  }

  onBodySent(): void {
    this.#body.length = 0;
  }

  onResponseStart(_controller: unknown, status: number, headers: Record<string, string | string[] | undefined>): void {
    this.#mayBeStaleUntil = 0;
    if (status < 300) return;
    // Of a header that is repeated, the last counts.
    const single = Object.entries(headers).map(([name, value]) => [name, [value].flat().at(-1)]);
    this.#error = { status, headers: Object.fromEntries(single), chunks: [], size: 0 };
    this.#linger();
  }

  onResponseData(_controller: unknown, bytes: Buffer): void {
    if (this.#settled) return;
    const error = this.#error;
    if (error) {
      error.chunks.push(bytes);
      error.size += bytes.length;
      if (error.size >= MAX_ERROR_SIZE) this.#end();
      return;
    }
    try {
      const reader = this.#startReading();
      if (reader.write(bytes)) this.#lastOutputAt = performance.now();
      if (reader.reply.done) this.#succeed(reader.reply.build());
      if (this.#settled || reader.isPage) this.#linger();
    } catch (thrown) {
      this.#explain(thrown);
    }
  }

  onResponseEnd(): void {
    if (this.#connection) this.#target?.pool.release(this.#connection);
    this.#connection = undefined;
    this.#end();
  }

  onResponseError(_controller: unknown, error: Error): void {
    if (this.#settled || this.#error || this.#reader?.reply.concluded) this.#end();
    else if (performance.now() < this.#mayBeStaleUntil) this.#reconnect();
    else this.#explain(error);
  }

  /** The server had already closed this kept-alive socket, so it never saw the request. undici opens another. */
  #reconnect(): void {
    this.#mayBeStaleUntil = 0;
    setImmediate(() => this.#connection && this.#write(this.#connection));
  }

  #startReading(): BodyReader {
    this.#reader ??= new BodyReader(this.#channel.wire.reader(this.#draft, this.#sink));
    return this.#reader;
  }

  /** No more will be read: settles with what has come. */
  #end(): void {
    if (!this.#settled) {
      try {
        if (this.#error) {
          const { status, chunks } = this.#error;
          const said = status < 400 ? undefined : Buffer.concat(chunks).toString();
          throw new Fault(`answered ${status}`, undefined, said);
        }
        const reader = this.#startReading();
        reader.end();
        this.#succeed(reader.reply.build());
      } catch (thrown) {
        this.#explain(thrown);
      }
    }
    this.#close();
  }

  /** Output moves the deadline without touching the timer, which wakes when the deadline could first have passed. */
  #watch(now: number): void {
    const { firstTokenMs, silenceMs, totalMs } = this.#channel.endpoint.deadlines;
    const hasOutput = this.#lastOutputAt > 0;
    const untilTotal = totalMs - (now - this.#startedAt);
    const untilOutput = hasOutput ? silenceMs - (now - this.#lastOutputAt) : firstTokenMs - (now - this.#startedAt);
    const wait = Math.min(untilTotal, untilOutput, silenceMs, 2 ** 31 - 1);
    if (wait > 0) this.#timer = setTimeout(Exchange.#wake, Math.ceil(wait), this);
    else if (this.#reader?.reply.concluded) this.#end();
    else if (untilTotal <= 0) this.#timeOut(`did not finish its reply within ${totalMs} ms`, 'totalMs');
    else if (hasOutput) this.#timeOut(`sent no more output for ${silenceMs} ms`, 'silenceMs');
    else this.#timeOut(`sent no output within ${firstTokenMs} ms`, 'firstTokenMs');
  }

  static #wake(exchange: Exchange): void {
    if (exchange.#lingering) exchange.#end();
    else exchange.#watch(performance.now());
  }

  #linger(): void {
    if (this.#lingering) return;
    this.#lingering = true;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(Exchange.#wake, LINGER_MS, this);
  }

  #timeOut(what: string, option: keyof Endpoint['deadlines']): void {
    const { server, usage } = this.#attempt();
    const message = `${server} ${what}. If it needs longer, raise 'timeouts.${option}'.`;
    this.#fail(new ModelFailure(option === 'totalMs' ? 'permanent' : 'transient', message, { code: 'TIMEOUT', usage }));
  }

  #attempt(): Attempt {
    const { endpoint } = this.#channel;
    const host = URL.canParse(endpoint.baseUrl) ? ` at ${new URL(endpoint.baseUrl).host}` : '';
    const server = `The model server${host}${endpoint.proxyUrl ? ' (by way of a proxy)' : ''}`;
    return { server, draft: this.#draft, usage: this.#reader?.reply.usage, redact: redactor(endpoint, this.#key) };
  }

  #explain(thrown: unknown): void {
    if (this.#settled) return;
    const attempt = this.#attempt();
    this.#fail(thrown instanceof Fault ? explainFault(thrown, this.#error, attempt) : explainError(thrown, attempt));
  }

  #succeed(reply: ModelReply): void {
    this.#draft.dialect.confirm(this.#draft.request);
    this.#settle();
    this.#resolve(reply);
  }

  readonly #fail = (error: RookeryError): void => {
    this.#settle();
    this.#close();
    this.#reject(error);
  };

  #settle(): void {
    this.#settled = true;
    this.#cancellation.unsubscribe(this.#fail);
  }

  /** A connection that is still held has part of a response unread, so it cannot be used again. */
  #close(): void {
    const connection = this.#connection;
    this.#connection = undefined;
    clearTimeout(this.#timer);
    if (connection) this.#target?.pool.discard(connection);
    else this.#target?.pool.stopWaiting(this);
  }
}
