import { type Operation, operation, type Stats } from '../index.js';
import { about, nested, objectSchema } from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import type { RecentLatency } from './recent-latency.js';
import { amount, count, listOf, USAGE } from './shapes.js';

export interface FleetStats extends Stats {
  uptimeMs: number;
  rssBytes: number;
  latencyMs: { p50: number; p99: number } | undefined;
}

export function statsOperation(latency: RecentLatency): Operation {
  return operation({
    name: 'stats.get',
    description: `Count the fleet's agents, turns and usage.`,
    effect: 'read',
    input: schemaOf('stats.get', {}),
    output: objectSchema<FleetStats>({
      agents: count,
      activeTurns: count,
      parkedTurns: count,
      queuedTurns: count,
      completedTurns: count,
      failedTurns: count,
      usage: USAGE,
      shards: listOf({ activeTurns: count }),
      shardCrashes: count,
      storeRestarts: count,
      uptimeMs: amount,
      rssBytes: count,
      latencyMs: about(
        'Of the turns that ended in the last few seconds.',
        nested('latencyMs', { p50: amount, p99: amount }),
      ),
    }),
    handle: (_params, { runtime }): FleetStats => ({
      ...runtime.stats(),
      uptimeMs: Math.round(performance.now()),
      rssBytes: process.memoryUsage.rss(),
      latencyMs: latency.read(),
    }),
  });
}
