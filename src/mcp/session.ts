import {
  Client,
  ProtocolError,
  type RequestOptions,
  type Result,
  specTypeSchemas,
  type Transport,
} from '@modelcontextprotocol/client';
import manifest from '../../package.json' with { type: 'json' };
import { abortable, withDeadline } from '../protocol/waits.js';
import type { ListedTool } from './catalog.js';
import { Expired, Fault, Overdue } from './faults.js';
import { readListing } from './listing.js';
import type { Secrets } from './secrets.js';
import type { McpServer } from './server.js';

/** The SDK reports its own timeout as it does an abort, so that is put out of reach and deadlines come by signal. */
const NEVER_MS = 2 ** 31 - 1;

export interface ServerTransport extends Transport {
  /** How long a list of tools holds if the server says nothing of a change. */
  readonly listLifeMs: number;
  /** True from the first sign that it will close. */
  readonly isClosing: boolean;
  /** How the server's process ended, as a clause. */
  readonly crash?: string | undefined;
  /** The end of what the server has logged. */
  readonly log?: string | undefined;
}

let sessionCount = 0;

/** One handshake with a server and the requests that follow it: a process's life, or an HTTP session's. */
export class Session {
  /** A later session has a higher one. */
  readonly id = ++sessionCount;
  /** All that it held has been given back. */
  readonly closed: Promise<void>;
  readonly #server: McpServer;
  readonly #transport: ServerTransport;
  readonly #client = new Client({ name: manifest.name, version: manifest.version });
  #isRetired = false;
  #pending = 0;
  #listHoldsUntil = 0;

  constructor(server: McpServer, transport: ServerTransport) {
    this.#server = server;
    this.#transport = transport;
    this.#client.setNotificationHandler('notifications/tools/list_changed', () => this.#doubtList());
    this.closed = new Promise((resolve) => {
      transport.onclose = resolve;
    });
  }

  /** Whether it takes new requests. */
  get isOpen(): boolean {
    return !this.#isRetired && !this.#transport.isClosing;
  }

  get isClosing(): boolean {
    return this.#transport.isClosing;
  }

  /** Whether it has ended, or is ending, though nobody asked it to. */
  get hasCrashed(): boolean {
    return !this.#isRetired && this.#transport.isClosing;
  }

  /** Whether it is open, and its last list of tools still holds. */
  get isCurrent(): boolean {
    return this.isOpen && performance.now() < this.#listHoldsUntil;
  }

  get log(): string | undefined {
    return this.#transport.log;
  }

  open(outer: AbortSignal): Promise<void> {
    // A handshake may not be cancelled, so the SDK gets no signal. Closing the session ends it.
    const connect = (): Promise<void> => this.#client.connect(this.#transport, { timeout: NEVER_MS });
    return this.#promptly(outer, (signal) => this.#request(signal, () => abortable(connect(), signal)));
  }

  async listTools(secrets: Secrets, outer: AbortSignal): Promise<ListedTool[]> {
    // Set first, so that word of a change that comes meanwhile is not lost.
    this.#listHoldsUntil = performance.now() + this.#transport.listLifeMs;
    if (!this.#client.getServerCapabilities()?.tools) return [];
    try {
      return await this.#promptly(outer, (signal) =>
        readListing(secrets, (params) =>
          this.#request(signal, (options) =>
            this.#client.request({ method: 'tools/list', params }, specTypeSchemas.Result, options),
          ),
        ),
      );
    } catch (thrown) {
      this.#doubtList();
      throw thrown;
    }
  }

  /** The result is unchecked: the SDK would refuse all of it for one part of a kind that it does not know. */
  call(name: string, input: unknown, signal: AbortSignal): Promise<Result> {
    const params = { name, arguments: input as Record<string, unknown> };
    return this.#request(signal, (options) =>
      this.#client.request({ method: 'tools/call', params }, specTypeSchemas.Result, options),
    );
  }

  /** Takes no more requests, and closes once those under way have ended. */
  retire(): void {
    this.#isRetired = true;
    if (this.#pending === 0) void this.close();
  }

  close(): Promise<void> {
    this.#isRetired = true;
    void this.#transport.close();
    return this.closed;
  }

  #doubtList(): void {
    this.#listHoldsUntil = 0;
  }

  #promptly<Value>(outer: AbortSignal, work: (signal: AbortSignal) => Promise<Value>): Promise<Value> {
    const { startTimeoutMs } = this.#server;
    const overdue = (): Error => new Overdue(`it gave no answer in ${startTimeoutMs} ms ('startTimeoutMs')`);
    return withDeadline(outer, startTimeoutMs, overdue, work);
  }

  async #request<Value>(signal: AbortSignal, send: (options: RequestOptions) => Promise<Value>): Promise<Value> {
    signal.throwIfAborted();
    // The SDK tells the server a signal's reason, which is not for it to know.
    const own = new AbortController();
    const cancel = (): void => {
      // The server may be hung. The next use finds out, by asking for its list.
      this.#doubtList();
      own.abort('Cancelled by the client.');
    };
    signal.addEventListener('abort', cancel);
    this.#pending++;
    try {
      return await send({ signal: own.signal, timeout: NEVER_MS });
    } catch (thrown) {
      signal.throwIfAborted();
      const fault = thrown instanceof ProtocolError && thrown.data instanceof Fault ? thrown.data : thrown;
      if (fault instanceof Expired) this.#isRetired = true;
      const { crash } = this.#transport;
      throw crash ? new Fault(crash) : fault;
    } finally {
      signal.removeEventListener('abort', cancel);
      if (--this.#pending === 0 && this.#isRetired) void this.close();
    }
  }
}
