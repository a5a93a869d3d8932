import { setTimeout as sleep } from 'node:timers/promises';
import { RookeryError } from '../protocol/errors.js';
import { abortable, withDeadline } from '../protocol/waits.js';
import type { Catalog, Catalogs, ToolRequest } from './catalog.js';
import { Expired, Overdue } from './faults.js';
import { HttpTransport } from './http/transport.js';
import { callFailure, resultText, unavailable } from './reports.js';
import { Secrets } from './secrets.js';
import { addressOf, type McpServer } from './server.js';
import { Session } from './session.js';
import type { ProcessSlots, Tenant } from './stdio/process-slots.js';
import type { Reaper } from './stdio/reaper.js';
import { StdioTransport } from './stdio/transport.js';

const FIRST_BACK_OFF_MS = 100;
const MAX_BACK_OFF_MS = 5000;
/** A failure this long after the last one starts the back-off afresh. */
const FORGIVEN_MS = 30_000;

const STATE_LOST = '[The server has restarted since the last call, so what it held in memory is gone.]\n';

/** What a runtime's connections share. */
export interface Site {
  readonly slots: ProcessSlots;
  readonly reaper: Reaper;
  readonly catalogs: Catalogs;
  /** Those that have a session, or are getting one. */
  readonly live: Set<Connection>;
  readonly isClosed: boolean;
}

interface Ready {
  session: Session;
  catalog: Catalog;
}

/** The way to one server. It opens a session when one is needed, replaces it when it fails, and closes it when idle. */
export class Connection implements Tenant {
  idleSince: number | undefined;
  readonly #server: McpServer;
  readonly #site: Site;
  readonly #secrets: Secrets;
  /** The current one, and any earlier ones that are still finishing their calls. */
  readonly #sessions = new Set<Session>();
  #ready: Ready | undefined;
  #preparing: { ready: Promise<Ready>; controller: AbortController } | undefined;
  #lastCalled: number | undefined;
  #users = 0;
  #idleTimer: NodeJS.Timeout | undefined;
  #backOffMs = 0;
  #failedAt = -Infinity;

  constructor(server: McpServer, site: Site) {
    this.#server = server;
    this.#site = site;
    this.#secrets = new Secrets(addressOf(server));
  }

  catalog(signal: AbortSignal): Promise<Catalog> {
    return this.#use(signal, ({ catalog }) => catalog);
  }

  async call(request: ToolRequest, signal: AbortSignal): Promise<string> {
    const send = (ready: Ready): Promise<string> => this.#send(ready, request, signal);
    try {
      return await this.#use(signal, send).catch((thrown) => {
        // Only here is it certain that the call did not run.
        if (thrown instanceof Expired) return this.#use(signal, send);
        throw thrown;
      });
    } catch (thrown) {
      signal.throwIfAborted();
      throw callFailure(this.#server, thrown, this.#secrets);
    }
  }

  /** Ends its sessions. A later use opens another. */
  async disconnect(): Promise<void> {
    this.#stopPreparing();
    this.#ready = undefined;
    await Promise.all(Array.from(this.#sessions, (session) => session.close()));
  }

  async #send({ session, catalog }: Ready, { name, effect, input }: ToolRequest, signal: AbortSignal): Promise<string> {
    const effectNow = catalog.effects.get(name);
    if (effectNow !== effect && effectNow !== 'read') {
      const change = effectNow ? 'is no longer read-only' : 'is no longer offered';
      throw new RookeryError('MCP_FAILED', `The tool '${name}' ${change}, so it was not called.`);
    }
    const result = await session.call(name, input, signal);
    const hasLostState = this.#server.perAgent && (this.#lastCalled ?? session.id) < session.id;
    this.#lastCalled = session.id;
    const text = (hasLostState ? STATE_LOST : '') + resultText(this.#server, result, this.#secrets);
    if (result.isError === true) throw new RookeryError('MCP_FAILED', text);
    return text;
  }

  async #use<Value>(signal: AbortSignal, work: (ready: Ready) => Value | Promise<Value>): Promise<Value> {
    signal.throwIfAborted();
    if (this.#site.isClosed) throw new RookeryError('RUNTIME_CLOSED', 'The runtime is closed.');
    this.#users++;
    this.idleSince = undefined;
    try {
      const ready = !this.#preparing && this.#ready?.session.isCurrent && this.#ready;
      return await work(ready || (await abortable(this.#prepareOnce(), signal)));
    } finally {
      if (--this.#users === 0) this.#rest();
    }
  }

  #rest(): void {
    this.#stopPreparing();
    if (!this.#ready) return;
    this.idleSince = performance.now();
    this.#idleTimer ??= setTimeout(() => this.#users === 0 && this.disconnect(), this.#server.idleMs).unref();
    this.#idleTimer.refresh();
  }

  /** All who need the server meanwhile share one attempt, which is given up when the last of them leaves. */
  #prepareOnce(): Promise<Ready> {
    if (!this.#preparing) {
      const controller = new AbortController();
      const ready = this.#prepare(controller.signal).finally(() => {
        if (this.#preparing?.ready === ready) this.#preparing = undefined;
        this.#leaveIfEmpty();
      });
      this.#preparing = { ready, controller };
      this.#site.live.add(this);
    }
    return this.#preparing.ready;
  }

  #stopPreparing(): void {
    this.#preparing?.controller.abort(new RookeryError('CANCELLED', 'The connection was closed.'));
    this.#preparing = undefined;
  }

  async #prepare(signal: AbortSignal): Promise<Ready> {
    const old = this.#ready?.session;
    if (old?.isOpen) {
      try {
        return await this.#list(old, signal);
      } catch (thrown) {
        signal.throwIfAborted();
        if (thrown instanceof Overdue) old.retire();
        if (old.isOpen) throw unavailable(this.#server, 'list its tools', thrown, this.#secrets);
      }
    }

    // The new process may need a lock or a port that the old one holds.
    await abortable(Promise.all(Array.from(this.#sessions, (other) => other.isClosing && other.closed)), signal);
    const waitMs = this.#failedAt + this.#backOffMs - performance.now();
    if (waitMs > 0) await sleep(waitMs, undefined, { signal });
    let session: Session | undefined;
    try {
      session = this.#track(await this.#newSession(signal));
      await session.open(signal);
      return await this.#list(session, signal);
    } catch (thrown) {
      void session?.close();
      signal.throwIfAborted();
      this.#noteFailure();
      throw unavailable(this.#server, 'start', thrown, this.#secrets, session?.log);
    }
  }

  async #newSession(signal: AbortSignal): Promise<Session> {
    const server = this.#server;
    const { slots, reaper } = this.#site;
    const address = addressOf(server);
    if (address.transport === 'http') return new Session(server, new HttpTransport(address, this.#secrets));
    const release = await withDeadline(signal, server.timeoutMs, slots.overdue, (within) => slots.take(this, within));
    const session = new Session(server, new StdioTransport(address, reaper));
    void session.closed.then(release);
    return session;
  }

  #track(session: Session): Session {
    this.#sessions.add(session);
    void session.closed.then(() => {
      this.#sessions.delete(session);
      if (this.#ready?.session === session) {
        if (session.hasCrashed) this.#noteFailure();
        this.#ready = undefined;
      }
      this.#leaveIfEmpty();
    });
    return session;
  }

  async #list(session: Session, signal: AbortSignal): Promise<Ready> {
    const listed = await session.listTools(this.#secrets, signal);
    signal.throwIfAborted();
    this.#ready = { session, catalog: this.#site.catalogs.of(this.#server, listed, this.#ready?.catalog) };
    return this.#ready;
  }

  #noteFailure(): void {
    const now = performance.now();
    this.#backOffMs =
      now - this.#failedAt > FORGIVEN_MS ? FIRST_BACK_OFF_MS : Math.min(this.#backOffMs * 2, MAX_BACK_OFF_MS);
    this.#failedAt = now;
  }

  #leaveIfEmpty(): void {
    if (this.#sessions.size > 0 || this.#preparing) return;
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    this.#site.live.delete(this);
  }
}
