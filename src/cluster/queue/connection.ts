import { randomUUID } from 'node:crypto';
import type { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import { ignore } from '../../protocol/rejections.js';
import type { QueueOptions } from '../options.js';
import { coded, connectPair, importQueuePeers, keepSubscribed, runScript, warnOfOutages } from './redis.js';
import { SCRIPTS, type ScriptName } from './scripts.js';

/** A BullMQ job says only that a line has a turn to run. The turn itself is on the board. */
export interface Bell {
  line: string;
}

export const QUEUE_NAME = 'bells';

export interface InboxListener {
  message(text: string): void;
  /** The inbox is open again after a break, in which messages may have been lost. */
  reopened(): void;
}

/** What a client and a node each have of Redis: the board's scripts, BullMQ's queue, and an inbox on pub/sub. */
export class Connection {
  /** Names this process's inbox. */
  readonly id = randomUUID();
  readonly redis: Redis;
  readonly queue: Queue<Bell>;
  readonly prefix: string;
  readonly #subscriber: Redis;

  static async open({ queue: url, prefix = 'rookery' }: QueueOptions): Promise<Connection> {
    const { Queue } = await importQueuePeers();
    const [redis, subscriber] = await connectPair(url, SCRIPTS);
    warnOfOutages(redis, url);
    const queue = new Queue<Bell>(QUEUE_NAME, {
      connection: redis,
      prefix,
      streams: { events: { maxLen: 100 } },
      defaultJobOptions: {
        removeOnComplete: true,
        removeOnFail: true,
        // A turn's failure is its result. A job fails only when Redis does, and must then come back.
        attempts: 2 ** 31 - 1,
        backoff: { type: 'fixed', delay: 1000 },
        stackTraceLimit: 0,
      },
    });
    return new Connection(redis, subscriber, queue.on('error', ignore), prefix);
  }

  private constructor(redis: Redis, subscriber: Redis, queue: Queue<Bell>, prefix: string) {
    this.redis = redis;
    this.#subscriber = subscriber;
    this.queue = queue;
    this.prefix = prefix;
  }

  key(name: string): string {
    return `${this.prefix}:${name}`;
  }

  run<Reply>(script: ScriptName, ...args: (string | number)[]): Promise<Reply> {
    return runScript(this.redis, script, this.key(''), ...args);
  }

  /**
   * Sees that a node will look at each line. BullMQ's deduplication gives a line at most one job, and if that one is
   * active, one more once it has ended. So no two nodes have one line, and a line that is busy takes no other slot.
   */
  async ring(lines: readonly string[]): Promise<void> {
    const add = (line: string): Promise<unknown> =>
      this.queue.add('line', { line }, { deduplication: { id: line, keepLastIfActive: true } });
    await coded(Promise.all(lines.map(add)));
  }

  /** Rings for entries of `unrung`, and strikes them off. */
  async ringFor(entries: readonly string[]): Promise<void> {
    if (entries.length === 0) return;
    await this.ring(entries.map((entry) => entry.slice(0, entry.indexOf(' '))));
    await coded(this.redis.zrem(this.key('unrung'), ...entries));
  }

  async listen(listener: InboxListener): Promise<void> {
    this.#subscriber.on('message', (_channel, text) => listener.message(text));
    await keepSubscribed(this.#subscriber, [this.key(`inbox:${this.id}`)], () => listener.reopened());
  }

  /** Resolves to whether the inbox is open. */
  async post(inbox: string, text: string): Promise<boolean> {
    return (await this.redis.publish(this.key(`inbox:${inbox}`), text)) > 0;
  }

  /** A node counts as alive while it subscribes to one channel, so Redis keeps the count. */
  async countAsNode(isCounted: boolean): Promise<void> {
    await coded(this.#subscriber[isCounted ? 'subscribe' : 'unsubscribe'](this.#nodesChannel));
  }

  async nodes(): Promise<number> {
    return Number((await coded(this.redis.pubsub('NUMSUB', this.#nodesChannel)))[1]);
  }

  /** Drops commands that have had no reply. */
  async close(): Promise<void> {
    this.#subscriber.disconnect();
    this.redis.disconnect();
    await this.queue.close();
  }

  /** Channels, unlike keys, are shared by all of a server's databases. */
  get #nodesChannel(): string {
    return this.key(`nodes:${this.redis.options.db ?? 0}`);
  }
}
