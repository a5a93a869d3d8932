import { clusterLimits, clusterNode } from '../cluster/index.js';
import { type FleetOptions, openFleet } from './open-fleet.js';
import { askedToStop } from './signals.js';

interface WorkerFlags extends FleetOptions {
  queue: string;
  prefix?: string;
  leaseMs?: number;
}

/** `rookery worker`: a node, until SIGTERM or SIGINT. */
export async function workerCommand({ queue, prefix, leaseMs, ...flags }: WorkerFlags): Promise<void> {
  // Limits come first, since a scheduled job may fire as soon as the fleet opens.
  const modules = [clusterLimits({ queue, prefix, leaseMs })];
  await using fleet = await openFleet(flags, { isServer: true, isTransient: true, modules });
  const { runtime, config } = fleet;
  const cap = flags.maxActiveTurns ?? (config.top('maxActiveTurns').maxActiveTurns as number | undefined);
  const concurrency = cap === Infinity ? Number.MAX_SAFE_INTEGER : cap;
  const asked = askedToStop(() => void runtime.close({ drainMs: 0 }));
  // The node goes before the runtime, whose closing would deny the approvals that wait.
  await using _node = await runtime.use(clusterNode({ queue, prefix, leaseMs, concurrency }));
  console.error(`Taking turns from the queue at ${new URL(queue).host}.`);
  const [agent] = runtime.agents();
  if (agent?.workspaceDir) console.error('There is no --store, so a turn with a session will fail.');

  await asked;
  console.error('Draining. Send the signal again to hand the running turns to other nodes.');
}
