import { about, is, objectSchema, optionChecker, required } from '../../protocol/options.js';
import { schemaOf } from '../../protocol/rule-schema.js';
import type { Module } from '../../supervisor/modules/module.js';
import { type Operation, operation } from '../../supervisor/modules/operation.js';
import type { Sharing } from '../../supervisor/traffic/shared-limits.js';
import { QUEUE_RULES, type QueueOptions } from '../options.js';
import { Link } from './link.js';
import { type Balance, RedisLimits } from './redis-limits.js';

export interface LimitsOptions extends QueueOptions {
  /** How long it may be silent before what it has reserved is charged in full. Default: 15,000. */
  leaseMs?: number | undefined;
}

const check = optionChecker<LimitsOptions>('clusterLimits', { ...QUEUE_RULES, leaseMs: is.integer(500, 3_600_000) });

const isAmount = required(is.number(0));

/** Puts a runtime under the cluster's rate limits and budgets. Every node includes it. */
export function clusterLimits(options: LimitsOptions): Module {
  check(options);
  const { leaseMs = 15_000, ...queue } = options;
  let limits: RedisLimits;
  let sharing: Sharing | undefined;

  const balanceOperation = (name: string, effect: 'read' | 'write', description: string): Operation =>
    operation({
      name,
      description,
      effect,
      input: schemaOf<{ agent?: string | undefined }>(name, {
        agent: about(`The agent whose budget it is. Default: the runtime's budget.`, is.text),
      }),
      output: objectSchema<Balance>({
        tokens: isAmount,
        costUsd: isAmount,
        reservedTokens: isAmount,
        reservedCostUsd: isAmount,
      }),
      handle: ({ agent }) => limits.balance(agent, effect === 'write'),
    });

  return {
    name: 'cluster-limits',
    operations: [
      balanceOperation('budget.get', 'read', 'Show what the cluster has spent and reserved of a budget.'),
      balanceOperation(
        'budget.reset',
        'write',
        'Forget what the cluster has spent of a budget, and show what that was.',
      ),
    ],
    async start(host) {
      const link = await Link.open(queue, leaseMs);
      limits = new RedisLimits(link, leaseMs);
      await link.listen({
        called: (limit) => limits.room.wake(limit),
        coolDown: (lane, ms) => sharing?.coolDown(lane, ms),
      });
      sharing = host.shareLimits(limits);
    },
    purge: (agentId) => limits.balance(agentId, true),
    stop() {
      sharing?.[Symbol.dispose]();
      return limits?.close();
    },
  };
}
