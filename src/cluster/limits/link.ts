import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { RookeryError } from '../../protocol/errors.js';
import { endsWithin } from '../../protocol/waits.js';
import { warn } from '../../protocol/warn.js';
import type { QueueOptions } from '../options.js';
import { connectPair, keepSubscribed, runScript } from '../queue/redis.js';
import { SCRIPTS, type ScriptName } from './scripts.js';

const RETRY_MS = 1000;
const FLUSH_MS = 2000;

export interface LinkListener {
  /** It may be this node's turn at a limit. With none, at any: calls may have been lost. */
  called(limit?: string): void;
  coolDown(lane: string, ms: number): void;
}

/** One node's connection to the shared count. */
export class Link {
  readonly #id = randomUUID();
  readonly #redis: Redis;
  readonly #subscriber: Redis;
  readonly #keys: string;
  readonly #channels: string;
  readonly #leaseMs: number;
  /** How to fail each call that has had no answer. */
  readonly #unanswered = new Map<Promise<unknown>, (error: unknown) => void>();
  #isRefused = false;
  #isClosed = false;

  static async open({ queue: url, prefix = 'rookery' }: QueueOptions, leaseMs: number): Promise<Link> {
    const [redis, subscriber] = await connectPair(url, SCRIPTS);
    return new Link(redis, subscriber, prefix, leaseMs);
  }

  private constructor(redis: Redis, subscriber: Redis, prefix: string, leaseMs: number) {
    this.#redis = redis;
    this.#subscriber = subscriber;
    this.#keys = `${prefix}:limits:`;
    // Channels, unlike keys, are shared by all of a server's databases.
    this.#channels = `${this.#keys}${redis.options.db ?? 0}:`;
    this.#leaseMs = leaseMs;
  }

  get isUp(): boolean {
    return this.#redis.status === 'ready';
  }

  async listen(listener: LinkListener): Promise<void> {
    const own = this.#channels + this.#id;
    this.#subscriber.on('message', (channel, text) => {
      if (channel === own) return listener.called(text);
      try {
        const { from, name, ms } = JSON.parse(text);
        if (from !== this.#id && ms > 0) listener.coolDown(name, ms);
      } catch (thrown) {
        warn('A cool-down from another node was not read', thrown);
      }
    });
    await keepSubscribed(this.#subscriber, [own, `${this.#channels}cool-downs`], () => listener.called());
  }

  /** Waits for as long as Redis is down or refuses, as a full one does. It rejects only if the link is closed. */
  run<Reply>(script: ScriptName, input: object): Promise<Reply> {
    if (this.#isClosed) return Promise.reject(closed());
    const { promise, resolve, reject } = Promise.withResolvers<Reply>();
    this.#unanswered.set(promise, reject);
    void this.#insist(script, JSON.stringify(input)).then((reply) => {
      this.#unanswered.delete(promise);
      if (this.#isClosed) reject(closed());
      else resolve(reply as Reply);
    });
    return promise;
  }

  /** Gives the last settlements a moment. Any that are lost are charged in full, as a dead node's are. */
  async close(): Promise<void> {
    if (this.isUp) await endsWithin(Promise.allSettled(this.#unanswered.keys()), FLUSH_MS);
    this.#isClosed = true;
    this.#subscriber.disconnect();
    this.#redis.disconnect();
    for (const reject of this.#unanswered.values()) reject(closed());
  }

  async #insist(script: ScriptName, json: string): Promise<unknown> {
    while (!this.#isClosed) {
      try {
        const reply = await runScript(this.#redis, script, this.#keys, this.#channels, this.#id, this.#leaseMs, json);
        this.#isRefused = false;
        return reply;
      } catch (thrown) {
        if (!this.#isRefused && !this.#isClosed) warn('Requests under a limit or a budget are waiting', thrown);
        this.#isRefused = true;
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
    return undefined;
  }
}

function closed(): RookeryError {
  return new RookeryError(
    'BACKEND_UNAVAILABLE',
    `This runtime no longer shares the cluster's limits. Send the turn again.`,
  );
}
