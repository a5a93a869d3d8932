import type { Redis } from 'ioredis';
import { asRookeryError, messageOf, RookeryError } from '../../protocol/errors.js';
import { importPeer } from '../../protocol/peer.js';
import { ignore } from '../../protocol/rejections.js';
import { warn } from '../../protocol/warn.js';

const CONNECT_TIMEOUT_MS = 10_000;

export function importQueuePeers() {
  return importPeer('A cluster', 'bullmq ioredis', async () => {
    const [{ Queue, Worker }, { Redis }] = await Promise.all([import('bullmq'), import('ioredis')]);
    return { Queue, Worker, Redis };
  });
}

/** Leaves out the URL's user and password. */
function hostOf(url: string): string {
  return new URL(url).host;
}

/**
 * Fails at once if Redis cannot be reached now. Once connected, it reconnects for as long as it takes, and meanwhile
 * holds commands back. One that had no reply is sent again, so every command must be safe to repeat.
 */
async function connectRedis(url: string): Promise<Redis> {
  const { Redis } = await importQueuePeers();
  const redis: Redis = new Redis(url, {
    lazyConnect: true,
    maxRetriesPerRequest: null,
    connectTimeout: CONNECT_TIMEOUT_MS,
    keepAlive: 5000,
    // BullMQ's copy of this connection has the same options, and must not outlive it.
    retryStrategy: (tries): number | null => (redis.status === 'end' ? null : Math.min(tries * 50, 1000)),
  });
  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise((resolve, reject) => {
      timer = setTimeout(reject, CONNECT_TIMEOUT_MS, `no answer in ${CONNECT_TIMEOUT_MS} ms`);
      // The listener stays: later errors only say that it is reconnecting.
      redis.on('error', reject).connect().then(resolve, reject);
    });
    return redis;
  } catch (thrown) {
    redis.disconnect();
    // The error is not kept as the cause, since that of a refused AUTH holds the password.
    throw new RookeryError(
      'BACKEND_UNAVAILABLE',
      `Cannot use the queue at ${hostOf(url)}. Check its URL, and that Redis is running: ${messageOf(thrown)}`,
    );
  } finally {
    clearTimeout(timer);
  }
}

/** A connection for commands, which knows `scripts`, and one for pub/sub. */
export async function connectPair(
  url: string,
  scripts: readonly { name: string; lua: string }[],
): Promise<[redis: Redis, subscriber: Redis]> {
  const redis = await connectRedis(url);
  const subscriber = await connectRedis(url).catch((error) => {
    redis.disconnect();
    throw error;
  });
  for (const { name, lua } of scripts) redis.defineCommand(`rookery_${name}`, { lua, numberOfKeys: 0 });
  return [redis, subscriber];
}

export function runScript<Reply>(redis: Redis, name: string, ...args: (string | number)[]): Promise<Reply> {
  const command = Reflect.get(redis, `rookery_${name}`) as (...all: unknown[]) => Promise<Reply>;
  return coded(command.call(redis, ...args));
}

/** `reopened` is called when the channels are open again after a break, in which messages may have been lost. */
export async function keepSubscribed(subscriber: Redis, channels: string[], reopened: () => void): Promise<void> {
  const subscribe = (): Promise<unknown> => coded(subscriber.subscribe(...channels));
  subscriber.on('ready', () => subscribe().then(reopened, ignore));
  await subscribe();
}

export function coded<Reply>(command: Promise<Reply>): Promise<Reply> {
  return command.catch((thrown) => {
    // ioredis attaches the whole command, with the user's message in it.
    delete thrown?.command;
    throw asRookeryError(thrown, 'BACKEND_UNAVAILABLE', 'The queue refused a command');
  });
}

/** Warns once for each outage. */
export function warnOfOutages(redis: Redis, url: string): void {
  const listen = (): Redis =>
    redis.once('reconnecting', () => {
      warn(`The queue at ${hostOf(url)} cannot be reached`, 'turns wait until it is back.');
      redis.once('ready', listen);
    });
  listen();
}
