import type { MessagePort } from 'node:worker_threads';
import type { Cancellation } from '../protocol/cancellation.js';
import type { RookeryError } from '../protocol/errors.js';
import type { FromShard, Topic } from '../protocol/link.js';
import { Outbox } from '../protocol/outbox.js';
import { Breather } from './breather.js';
import { TextGatherer } from './text-gatherer.js';

interface Waiter {
  resolve(value: unknown): void;
  reject(error: RookeryError): void;
  cancellation: Cancellation | undefined;
}

/** A shard's way to the supervisor: what it sends, and the questions that it is waiting on. */
export class SupervisorLink {
  readonly outbox: Outbox<FromShard>;
  readonly gatherer = new TextGatherer();
  readonly breather = new Breather();
  /** The lanes in which a request needs the supervisor's permit. */
  readonly throttledLanes = new Set<string>();
  readonly #waiters = new Map<number, Waiter>();
  #lastId = 0;

  constructor(port: MessagePort) {
    this.outbox = new Outbox(port);
  }

  ask(turn: number, topic: Topic, value: unknown, cancellation: Cancellation): Promise<unknown> {
    if (cancellation.reason) return Promise.reject(cancellation.reason);
    const id = ++this.#lastId;
    this.outbox.send({ type: 'ask', turn, id, topic, value });
    return this.#waitFor(id, cancellation);
  }

  askKey(provider: number): Promise<string> {
    const id = ++this.#lastId;
    this.outbox.send({ type: 'ask-key', provider, id });
    return this.#waitFor(id, undefined) as Promise<string>;
  }

  /** Nobody waits for the answer to a turn that was cancelled meanwhile. */
  take(id: number): Waiter | undefined {
    const waiter = this.#waiters.get(id);
    this.#waiters.delete(id);
    waiter?.cancellation?.unsubscribe(waiter.reject);
    return waiter;
  }

  #waitFor(id: number, cancellation: Cancellation | undefined): Promise<unknown> {
    return new Promise((resolve, fail) => {
      const reject = (error: RookeryError): void => {
        this.#waiters.delete(id);
        fail(error);
      };
      this.#waiters.set(id, { resolve, reject, cancellation });
      cancellation?.subscribe(reject);
    });
  }
}
