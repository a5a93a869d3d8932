import { randomUUID } from 'node:crypto';
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JSONRPCMessage, JSONRPCRequest, RequestId } from '@modelcontextprotocol/client';
import { messageOf } from '../../protocol/errors.js';
import { endsWithin } from '../../protocol/waits.js';
import { Expired, Fault, faultReply, Refused } from '../faults.js';
import { messagesIn } from '../messages.js';
import type { Secrets } from '../secrets.js';
import type { HttpAddress } from '../server.js';
import type { ServerTransport } from '../session.js';
import { type Bookmark, isEventStream, readEvents, readText } from './bodies.js';
import { Endpoint, type HttpRequest } from './endpoint.js';

const RETRY_MS = { least: 50, usual: 1000, most: 30_000 };
/** Tries in a row at taking up a broken reply, before its call is given up. */
const MAX_RESUMES = 3;
/** For the server to end a stream that has been answered, or a session. */
const GRACE_MS = 1000;
const MAX_QUOTED = 500;

function retryDelay({ retryMs = RETRY_MS.usual }: Bookmark, failures: number): number {
  return Math.min(Math.max(retryMs, RETRY_MS.least) * 2 ** failures, RETRY_MS.most);
}

/**
 * Streamable HTTP. Unlike the SDK's transport, it fails a request whose reply is lost, says whether that request can
 * have run, hangs up on one that is cancelled, and bounds what it reads.
 */
export class HttpTransport implements ServerTransport {
  /** Many servers have no stream on which to announce a change. */
  readonly listLifeMs = 30_000;
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #endpoint: Endpoint;
  readonly #secrets: Secrets;
  /** What the handshake settled. */
  readonly #sessionHeaders: OutgoingHttpHeaders = {};
  readonly #unanswered = new Map<RequestId, AbortController>();
  readonly #listening = new AbortController();
  readonly #notices = new Map<Promise<void>, AbortController>();
  #closing: Promise<void> | undefined;

  constructor(address: HttpAddress, secrets: Secrets) {
    this.#endpoint = new Endpoint(address, secrets);
    this.#secrets = secrets;
  }

  get isClosing(): boolean {
    return this.#closing !== undefined;
  }

  async start(): Promise<void> {}

  setProtocolVersion(version: string): void {
    this.#sessionHeaders['mcp-protocol-version'] = version;
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (this.isClosing) throw new Refused('the connection was closed');
    const method = 'method' in message ? message.method : undefined;
    if ('method' in message && 'id' in message) return this.#ask(message);
    if ('params' in message && method === 'notifications/cancelled') {
      this.#unanswered.get(message.params?.requestId as RequestId)?.abort();
    }
    await this.#tell(message);
    if (method === 'notifications/initialized') this.#listen().catch(() => undefined);
  }

  close(): Promise<void> {
    this.#closing ??= this.#endSession().then(() => this.onclose?.());
    return this.#closing;
  }

  async #endSession(): Promise<void> {
    for (const controller of [this.#listening, ...this.#unanswered.values()]) controller.abort();
    await endsWithin(Promise.allSettled(this.#notices.keys()), GRACE_MS);
    const last = new AbortController();
    if (this.#sessionHeaders['mcp-session-id']) {
      await endsWithin(this.#request({ method: 'DELETE', headers: {}, signal: last.signal }).then(readText), GRACE_MS);
    }
    for (const controller of [last, ...this.#notices.values()]) controller.abort();
    this.#endpoint.close();
  }

  /** Sends a message that gets no answer. */
  #tell(message: JSONRPCMessage): Promise<void> {
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), RETRY_MS.most).unref();
    const told = this.#post(message, controller.signal)
      .then((response) => void response.resume())
      .finally(() => {
        clearTimeout(timer);
        this.#notices.delete(told);
      });
    this.#notices.set(told, controller);
    return told;
  }

  async #ask(request: JSONRPCRequest): Promise<void> {
    const { id } = request;
    const controller = new AbortController();
    const { signal } = controller;
    this.#unanswered.set(id, controller);
    try {
      const response = await this.#post(request, signal);
      const sessionId = response.headers['mcp-session-id'];
      if (sessionId && request.method === 'initialize') this.#sessionHeaders['mcp-session-id'] = sessionId;
      if (isEventStream(response)) await this.#follow(id, response, signal);
      else this.#receive(await readText(response));
      if (this.#unanswered.has(id)) throw new Fault('its reply ended with no MCP answer in it');
    } catch (thrown) {
      const fault = thrown instanceof Fault ? thrown : new Fault(this.#secrets.hideAll(messageOf(thrown)));
      if (this.#unanswered.delete(id)) this.onmessage?.(faultReply(id, fault));
    }
  }

  /** Reads a request's stream, and takes it up again if it breaks off. That asks for the reply, and runs nothing anew. */
  async #follow(id: RequestId, first: IncomingMessage, signal: AbortSignal): Promise<void> {
    const bookmark: Bookmark = {};
    let response: IncomingMessage | undefined = first;
    for (let failures = 0; failures < MAX_RESUMES; failures = response ? 0 : failures + 1) {
      if (response) await readEvents(response, bookmark, (data) => this.#receive(data));
      if (!this.#unanswered.has(id) || !bookmark.lastEventId) return;
      await sleep(retryDelay(bookmark, failures), undefined, { signal });
      response = await this.#openStream(bookmark, signal).catch(() => undefined);
    }
  }

  /** Keeps open the stream on which the server speaks unasked, if it has one. */
  async #listen(): Promise<void> {
    const { signal } = this.#listening;
    const bookmark: Bookmark = {};
    for (let failures = 0; ;) {
      try {
        const response = await this.#openStream(bookmark, signal);
        if (!response) return;
        await readEvents(response, bookmark, (data) => this.#receive(data));
        failures = 0;
        // Word of a change may be missed while there is no stream.
        this.onmessage?.({ jsonrpc: '2.0', method: 'notifications/tools/list_changed' });
      } catch {
        failures++;
      }
      await sleep(retryDelay(bookmark, failures), undefined, { signal, ref: false });
    }
  }

  async #openStream({ lastEventId }: Bookmark, signal: AbortSignal): Promise<IncomingMessage | undefined> {
    const headers = { accept: 'text/event-stream', ...(lastEventId && { 'last-event-id': lastEventId }) };
    const response = await this.#request({ method: 'GET', headers, signal });
    if (isEventStream(response)) return response;
    response.destroy();
    return undefined;
  }

  #receive(text: string): void {
    for (const message of messagesIn(text)) {
      if (!('method' in message) && message.id !== undefined) this.#noteAnswered(message.id);
      this.onmessage?.(message);
    }
  }

  #noteAnswered(id: RequestId): void {
    const controller = this.#unanswered.get(id);
    this.#unanswered.delete(id);
    // A stream that the server leaves open would hold its socket for good.
    if (controller) setTimeout(() => controller.abort(), GRACE_MS).unref();
  }

  async #post(message: JSONRPCMessage, signal: AbortSignal): Promise<IncomingMessage> {
    const response = await this.#submit(message, signal);
    const { statusCode: status = 0 } = response;
    if (status < 300) return response;
    const quoted = this.#secrets
      .hideAll(await readText(response))
      .slice(0, MAX_QUOTED)
      .replace(/\s+/g, ' ');
    const reason = `it answered HTTP ${status}${quoted && `: ${quoted}`}`;
    if (await this.#meansExpired(status, signal)) throw new Expired(reason, status);
    throw [401, 403, 404, 405, 413, 429].includes(status) ? new Refused(reason, status) : new Fault(reason, status);
  }

  /** The protocol's sign is 404. Many servers say 400, which can mean anything, so a ping must be refused as well. */
  async #meansExpired(status: number, signal: AbortSignal): Promise<boolean> {
    if (!this.#sessionHeaders['mcp-session-id'] || (status !== 404 && status !== 400)) return false;
    if (status === 404) return true;
    const response = await this.#submit({ jsonrpc: '2.0', id: randomUUID(), method: 'ping' }, signal);
    response.destroy();
    return response.statusCode === 400;
  }

  #submit(message: JSONRPCMessage, signal: AbortSignal): Promise<IncomingMessage> {
    const headers = { accept: 'application/json, text/event-stream', 'content-type': 'application/json' };
    return this.#request({ method: 'POST', headers, body: JSON.stringify(message), signal });
  }

  #request(request: HttpRequest): Promise<IncomingMessage> {
    return this.#endpoint.request({ ...request, headers: { ...request.headers, ...this.#sessionHeaders } });
  }
}
