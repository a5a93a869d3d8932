import type { MessagePort } from 'node:worker_threads';
import { fromErrorData, RookeryError } from '../protocol/errors.js';
import { Outbox } from '../protocol/outbox.js';
import type { Page, Store } from '../protocol/store.js';
import { type Answer, type Call, DEADLINE_MS, type Method, type Result } from './calls.js';

/** Deadlines count ticks, not clock time, so a paused process does not wake to find that every call is late. */
const TICK_MS = 1000;

interface Pending {
  readonly call: Call;
  readonly lastTick: number;
  /** It went to an earlier port too, so it may have taken effect already. */
  resent: boolean;
  resolve(value: unknown): void;
  reject(error: RookeryError): void;
}

/** A `Store` on the other end of a port that `serveStore` answers. Every failure is a `RookeryError`. */
export class StoreClient implements Store {
  /** Oldest first. */
  readonly #pending = new Map<number, Pending>();
  #port: MessagePort | undefined;
  #outbox: Outbox<Call> | undefined;
  #nextId = 0;
  #tick = 0;
  /** Runs only while calls are pending, and is what keeps the process alive for them. */
  #timer: NodeJS.Timeout | undefined;
  #onIdle: (() => void) | undefined;
  #closed: Promise<void> | undefined;

  /** Sends every unanswered call to `port`. Whatever served the previous port must have stopped. */
  connect(port: MessagePort): void {
    const resent = this.#port !== undefined;
    this.#port?.off('message', this.#onAnswers).close();
    this.#port = port;
    this.#outbox = new Outbox(port);
    port.on('message', this.#onAnswers).unref();
    for (const pending of this.#pending.values()) {
      pending.resent = resent;
      this.#outbox.send(pending.call);
    }
  }

  /** Refuses new calls, and resolves once the pending ones have settled. */
  close(): Promise<void> {
    this.#closed ??= new Promise<void>((resolve) => {
      if (this.#pending.size === 0) resolve();
      else this.#onIdle = resolve;
    }).then(() => this.#port?.close());
    return this.#closed;
  }

  append(agent: string, session: string, expectedSeq: number, records: string[]) {
    return this.#call('append', agent, session, expectedSeq, records);
  }

  read(agent: string, session: string, from: number, limit?: number) {
    return this.#call('read', agent, session, from, limit);
  }

  listSessions(agent: string, page: Page) {
    return this.#call('listSessions', agent, page);
  }

  deleteSession(agent: string, session: string) {
    return this.#call('deleteSession', agent, session);
  }

  expireSessions(before: number, limit: number) {
    return this.#call('expireSessions', before, limit);
  }

  purge(agent: string) {
    return this.#call('purge', agent);
  }

  getRecord(owner: string, collection: string, key: string) {
    return this.#call('getRecord', owner, collection, key);
  }

  putRecord(owner: string, collection: string, key: string, value: string) {
    return this.#call('putRecord', owner, collection, key, value);
  }

  deleteRecord(owner: string, collection: string, key: string) {
    return this.#call('deleteRecord', owner, collection, key);
  }

  listRecords(owner: string, collection: string, page: Page) {
    return this.#call('listRecords', owner, collection, page);
  }

  #call<Name extends Method>(method: Name, ...args: Parameters<Store[Name]>): Promise<Result<Name>> {
    if (!this.#closed) return this.#send(method, args);
    return Promise.reject(new RookeryError('RUNTIME_CLOSED', 'The runtime has closed its store. Start a new runtime.'));
  }

  #send<Name extends Method>(method: Name, args: Parameters<Store[Name]>): Promise<Result<Name>> {
    return new Promise((resolve, reject) => {
      const call: Call = [this.#nextId++, method, ...args];
      const lastTick = this.#tick + DEADLINE_MS / TICK_MS;
      this.#pending.set(call[0], { call, lastTick, resent: false, resolve, reject });
      this.#timer ??= setInterval(this.#onTick, TICK_MS);
      this.#outbox?.send(call);
    });
  }

  readonly #onAnswers = (answers: Answer[]): void => {
    for (const [id, value, error] of answers) {
      const pending = this.#pending.get(id);
      if (!pending) continue;
      this.#pending.delete(id);
      if (error) pending.reject(fromErrorData(error));
      else if (value === false && pending.resent && pending.call[1] === 'append') {
        pending.resolve(this.#wasCommitted(pending.call.slice(2) as Parameters<Store['append']>));
      } else pending.resolve(value);
    }
    this.#stopIfIdle();
  };

  /** Tells an append that lost to another writer from one that lost to its own first attempt. */
  async #wasCommitted([agent, session, expectedSeq, records]: Parameters<Store['append']>): Promise<boolean> {
    const stored = await this.#send('read', [agent, session, expectedSeq, records.length || 1]);
    return records.length > 0 && records.every((record, index) => record === stored.records[index]);
  }

  readonly #onTick = (): void => {
    this.#tick++;
    for (const [id, { call, lastTick, reject }] of this.#pending) {
      if (lastTick >= this.#tick) break;
      this.#pending.delete(id);
      const problem = `The store did not answer ${call[1]} within ${DEADLINE_MS / 1000} s.`;
      reject(new RookeryError('STORE_FAILED', `${problem} Check the disk or database behind it.`));
    }
    this.#stopIfIdle();
  };

  #stopIfIdle(): void {
    if (this.#pending.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#onIdle?.();
  }
}
