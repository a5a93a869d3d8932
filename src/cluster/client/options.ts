import { is, optionChecker } from '../../protocol/options.js';
import { QUEUE_RULES, type QueueOptions } from '../options.js';

export interface ClusterOptions extends QueueOptions {
  /** This client's turns are refused while the whole cluster has this many that have not ended. Default: 1,000,000. */
  maxQueuedTurns?: number | undefined;
  /** Or this many bytes of them. Default: 1 GiB. */
  maxQueuedBytes?: number | undefined;
  /** How long Redis keeps the outcome of each of this client's turns. Default: five minutes. */
  keepOutcomesMs?: number | undefined;
}

const check = optionChecker<ClusterOptions>('Cluster.connect', {
  ...QUEUE_RULES,
  maxQueuedTurns: is.integer(1),
  maxQueuedBytes: is.integer(1),
  keepOutcomesMs: is.integer(1000),
});

export type ClientLimits = ReturnType<typeof clientLimits>;

export function clientLimits(options: ClusterOptions) {
  check(options);
  const { maxQueuedTurns = 1_000_000, maxQueuedBytes = 2 ** 30, keepOutcomesMs = 300_000 } = options;
  return { maxQueuedTurns, maxQueuedBytes, keepOutcomesMs };
}
