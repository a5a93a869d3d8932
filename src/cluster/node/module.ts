import { is, optionChecker } from '../../protocol/options.js';
import type { Module } from '../../supervisor/modules/module.js';
import { clusterLimits } from '../limits/module.js';
import { QUEUE_RULES, type QueueOptions } from '../options.js';
import { ClusterNode } from './node.js';

export interface NodeOptions extends QueueOptions {
  /** How many turns it takes at once, not counting those that wait for an approval. Default: 256. */
  concurrency?: number | undefined;
  /** How long it may be silent before its turns pass to other nodes. Default: 15,000. */
  leaseMs?: number | undefined;
}

const check = optionChecker<NodeOptions>('clusterNode', {
  ...QUEUE_RULES,
  concurrency: is.integer(1),
  leaseMs: is.integer(500, 3_600_000),
});

/** Makes a runtime a node: it takes turns from the queue, and runs them with its own agents, keys and store. */
export function clusterNode(options: NodeOptions): Module {
  check(options);
  const { concurrency = 256, leaseMs = 15_000, ...queue } = options;
  let node: ClusterNode | undefined;
  return {
    name: 'cluster-node',
    includes: [clusterLimits({ ...queue, leaseMs })],
    async start(host) {
      node = await ClusterNode.start(host, queue, { concurrency, leaseMs });
    },
    stop: () => node?.stop(),
  };
}
