import { type Rules, required, rule } from '../protocol/options.js';
import { isQueueUrl } from '../protocol/queue-url.js';

/** Names a cluster. Its nodes and clients all give the same. */
export interface QueueOptions {
  /** A `redis://` or `rediss://` URL, of Redis or Valkey. */
  queue: string;
  /** Starts every key, so that several clusters can share one Redis. Default: `rookery`. */
  prefix?: string | undefined;
}

export const QUEUE_RULES: Rules<QueueOptions> = {
  queue: required(isQueueUrl),
  prefix: rule(
    `1 to 64 letters, digits, '_', '.' and '-'`,
    (prefix) => typeof prefix === 'string' && /^[\w.-]{1,64}$/.test(prefix),
  ),
};
