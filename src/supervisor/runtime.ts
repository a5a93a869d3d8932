import { RookeryError } from '../protocol/errors.js';
import { is, optionChecker, rule } from '../protocol/options.js';
import type { Agent } from './agent.js';
import type { AgentOptions } from './agent-options.js';
import type { Approval } from './approvals/approval.js';
import type { EventBus } from './event-bus.js';
import { Fleet } from './fleet.js';
import type { Module } from './modules/module.js';
import type { Operation } from './modules/operation.js';
import type { Provider } from './providers/provider.js';
import { type RuntimeOptions, runtimeSettings } from './runtime-options.js';
import type { Stats } from './stats.js';

export interface CloseOptions {
  /** How long accepted mail may go on running. What is left then fails with `RUNTIME_CLOSED`. Default: 30,000. */
  drainMs?: number | undefined;
}

export interface RemoveOptions {
  /** Also erases its sessions and its home folder, even if it is not registered. Never its `actionDir`. */
  purge?: boolean | undefined;
}

const drainMs = is.delay(0);
const checkCloseOptions = optionChecker<CloseOptions>('runtime.close', {
  drainMs: rule(`${drainMs.expected}, or Infinity`, (ms) => ms === Infinity || drainMs.test(ms)),
});
const checkRemoveOptions = optionChecker<RemoveOptions>('runtime.removeAgent', { purge: is.boolean });

/** Kept on `globalThis`, so that a module loaded twice, as by hot reload, still knows of the first runtime. */
const OPEN_RUNTIMES = Symbol.for('rookery.openRuntimes');

function openRuntimes(): Set<object> {
  const shared = globalThis as { [OPEN_RUNTIMES]?: Set<object> };
  shared[OPEN_RUNTIMES] ??= new Set();
  return shared[OPEN_RUNTIMES];
}

/** The supervisor of a fleet of agents. One is enough for a process. */
export class Runtime implements AsyncDisposable {
  readonly events: EventBus;
  readonly #fleet: Fleet;
  readonly #claim: object;

  private constructor(fleet: Fleet, claim: object) {
    this.events = fleet.events;
    this.#fleet = fleet;
    this.#claim = claim;
  }

  static async start(options: RuntimeOptions = {}): Promise<Runtime> {
    const settings = runtimeSettings(options);
    if (openRuntimes().size > 0 && !settings.allowMultiple) {
      throw new RookeryError(
        'ALREADY_RUNNING',
        `A runtime is already open in this process. Share it, close it first, or pass 'allowMultiple: true'.`,
      );
    }
    const claim = {};
    openRuntimes().add(claim);
    let runtime: Runtime | undefined;
    try {
      runtime = new Runtime(await Fleet.start(settings), claim);
      await runtime.#fleet.modules.start(settings.modules, runtime);
      return runtime;
    } catch (error) {
      await runtime?.close({ drainMs: 0 });
      openRuntimes().delete(claim);
      throw error;
    }
  }

  /** The provider of agents that name none. */
  get provider(): Provider | undefined {
    return this.#fleet.provider;
  }

  /** What its modules offer to the server, the command line and other callers, by name. */
  get operations(): ReadonlyMap<string, Operation> {
    return this.#fleet.modules.operations;
  }

  /** Starts a module. It stops when the result is disposed of, or when the runtime closes. */
  async use(module: Module): Promise<AsyncDisposable> {
    this.#fleet.checkOpen();
    return this.#fleet.modules.add(module, this);
  }

  /** Registers an agent. Until it is used, it is one small record. */
  agent(options: AgentOptions): Agent {
    return this.#fleet.createAgent(options);
  }

  getAgent(id: string): Agent | undefined {
    return this.#fleet.registry.get(id)?.handle;
  }

  /** Every registered agent, oldest first. */
  *agents(): IterableIterator<Agent> {
    for (const { handle } of this.#fleet.registry.all()) yield handle;
  }

  /** The registered agent, or else a new one from `resolveAgent`. */
  loadAgent(id: string): Promise<Agent> {
    return this.#fleet.loader.load(id);
  }

  /**
   * Fails the agent's mail and turns with `AGENT_REMOVED`. Its id is free again once this resolves, to whether it was
   * registered.
   */
  async removeAgent(id: string, options: RemoveOptions = {}): Promise<boolean> {
    checkRemoveOptions(options);
    return this.#fleet.removeAgent(id, options.purge ?? false);
  }

  /** The calls of all agents that wait for a decision. */
  pendingApprovals(): Approval[] {
    return [...this.#fleet.approvals.allPending()];
  }

  /** Resolves when there is no mail and no turn. */
  idle(): Promise<void> {
    return this.#fleet.scheduler.idle();
  }

  stats(): Stats {
    return this.#fleet.stats();
  }

  /** Refuses new mail, lets accepted mail run until the deadline, cancels the rest and closes the store. Idempotent. */
  async close(options: CloseOptions = {}): Promise<void> {
    checkCloseOptions(options);
    await this.#fleet.close(options.drainMs ?? 30_000).finally(() => openRuntimes().delete(this.#claim));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
