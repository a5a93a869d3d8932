import { availableParallelism } from 'node:os';
import { invalidOption, is, nested, optionChecker, type Rules, required, rule } from '../protocol/options.js';
import { type AgentSettings, REACH_RULES, type Reach } from './agent-options.js';
import { isModule, type Module, withIncluded } from './modules/module.js';
import type { Provider } from './providers/provider.js';
import { isProvider } from './providers/provider-options.js';
import type { Retention } from './retention.js';
import type { Supervision } from './shards/shard-thread.js';
import { isTelemetry, type TelemetryOptions } from './telemetry-options.js';
import { type Budget, checkBudgetable, copyBudget, isBudget } from './traffic/budget.js';
import { isWorkspace, Workspace } from './workspace/workspace.js';

export type Resolved = (AgentSettings & { id?: string | undefined }) | undefined | null;

export interface RuntimeOptions extends Reach {
  /** For agents that name none. */
  provider?: Provider | undefined;
  /** A hosted service, such as `managed()` from `rookery/managed`. It is started as the first module. */
  backend?: Module | undefined;
  /** They start in this order, and stop in the opposite one. */
  modules?: readonly Module[] | undefined;
  /** Default: `Workspace.ephemeral()`. */
  workspace?: Workspace | undefined;
  /** The most shard threads. Each starts when the others get busy. Default: the number of cores, up to 8. */
  workers?: number | undefined;
  /** Turns that run at once. The rest wait in mailboxes. Default: 1,024. */
  maxActiveTurns?: number | undefined;
  /** Messages that may wait in all mailboxes together. Default: 2,000,000. */
  maxQueuedTurns?: number | undefined;
  /** Their bytes. Default: 1 GiB. */
  maxQueuedBytes?: number | undefined;
  /** Default: 10,000,000. */
  maxAgents?: number | undefined;
  /** How long a chain of messages between agents may grow. Default: 8. */
  maxHops?: number | undefined;
  /** Gives `loadAgent` the settings of an agent that is not registered, or nothing if there is no such agent. */
  resolveAgent?: ((id: string) => Resolved | Promise<Resolved>) | undefined;
  /** For all turns of all agents together. */
  budget?: Budget | undefined;
  /** Makes OpenTelemetry spans, with the host's own SDK. Default: `false`. */
  telemetry?: boolean | TelemetryOptions | undefined;
  /** Default: sessions are kept until they are deleted. */
  retention?: Retention | undefined;
  supervision?: Partial<Supervision> | undefined;
  /** Lets this runtime start while another is open in the process. */
  allowMultiple?: boolean | undefined;
}

/** A `Map` holds no more than this. */
const MAP_CAPACITY = 2 ** 24;

export const RUNTIME_RULES: Rules<RuntimeOptions> = {
  provider: isProvider,
  backend: isModule,
  modules: is.arrayOf(isModule),
  workspace: rule('made by Workspace.ephemeral(), Workspace.dir() or Workspace.stateless()', isWorkspace),
  workers: is.integer(1, 256),
  maxActiveTurns: is.limit,
  maxQueuedTurns: is.limit,
  maxQueuedBytes: is.limit,
  maxAgents: is.integer(1, MAP_CAPACITY),
  maxHops: is.limit,
  ...REACH_RULES,
  resolveAgent: is.function,
  budget: isBudget,
  telemetry: isTelemetry,
  retention: nested<Retention>('retention', { maxAgeMs: required(is.number(1)) }),
  supervision: nested<Supervision>('supervision', { hangTimeoutMs: is.delay(100), shardHeapMb: is.integer(32) }),
  allowMultiple: is.boolean,
};

const check = optionChecker('Runtime.start', RUNTIME_RULES);

export type RuntimeSettings = ReturnType<typeof runtimeSettings>;

export function runtimeSettings(options: RuntimeOptions) {
  check(options);
  const modules = withIncluded([options.backend ?? [], options.modules ?? []].flat());
  const provider = options.provider ?? modules.find((module) => module.provider)?.provider;
  if (provider) checkBudgetable('Runtime.start', options.budget, provider);
  const keepers = modules.filter((module) => module.store);
  if (keepers.length > (options.workspace ? 0 : 1)) {
    const rival = options.workspace ? `'workspace'` : `module '${keepers[1]?.name}'`;
    throw invalidOption('Runtime.start', `module '${keepers[0]?.name}' gives a store, and so does ${rival}. Keep one.`);
  }
  return {
    ...options,
    modules,
    provider,
    storeKeeper: keepers[0],
    budget: copyBudget(options.budget),
    workspace: options.workspace ?? Workspace.ephemeral(),
    workers: options.workers ?? Math.min(availableParallelism(), 8),
    maxActiveTurns: options.maxActiveTurns ?? 1024,
    maxQueuedTurns: options.maxQueuedTurns ?? 2_000_000,
    maxQueuedBytes: options.maxQueuedBytes ?? 2 ** 30,
    maxHops: options.maxHops ?? 8,
    toolGroups: options.toolGroups && [...options.toolGroups],
    domains: options.domains && [...options.domains],
    maxAgents: options.maxAgents ?? 10_000_000,
    supervision: {
      hangTimeoutMs: options.supervision?.hangTimeoutMs ?? 15_000,
      shardHeapMb: options.supervision?.shardHeapMb ?? 1024,
    },
  };
}
