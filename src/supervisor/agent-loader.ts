import { asRookeryError, RookeryError } from '../protocol/errors.js';
import { checkAgentId } from '../protocol/ids.js';
import { invalidOption, isObject } from '../protocol/options.js';
import type { Agent } from './agent.js';
import type { Fleet } from './fleet.js';
import type { RuntimeOptions } from './runtime-options.js';

/** Registers agents on demand, from the host's `resolveAgent`. */
export class AgentLoader {
  readonly #fleet: Fleet;
  readonly #resolveAgent: RuntimeOptions['resolveAgent'];
  readonly #loading = new Map<string, Promise<Agent>>();
  readonly #outdated = new Set<string>();

  constructor(fleet: Fleet, resolveAgent: RuntimeOptions['resolveAgent']) {
    this.#fleet = fleet;
    this.#resolveAgent = resolveAgent;
  }

  /** Loads of one id that overlap share one call of `resolveAgent`. */
  async load(id: string): Promise<Agent> {
    this.#fleet.checkOpen();
    checkAgentId(id);
    const known = this.#fleet.registry.get(id)?.handle ?? this.#loading.get(id);
    if (known) return known;
    const loading = this.#resolve(id).finally(() => this.#loading.delete(id));
    this.#loading.set(id, loading);
    return loading;
  }

  /** What `resolveAgent` is finding out may be from before a removal, so it is asked again. */
  forget(id: string): void {
    if (this.#loading.has(id)) this.#outdated.add(id);
  }

  async #resolve(id: string): Promise<Agent> {
    const { registry } = this.#fleet;
    this.#outdated.delete(id);
    let options: unknown;
    try {
      options = (await this.#resolveAgent?.(id)) ?? (await this.#fleet.modules.resolveAgent(id));
    } catch (thrown) {
      throw asRookeryError(thrown, 'RESOLVE_FAILED', `'resolveAgent' threw for '${id}'`);
    }
    while (registry.teardownOf(id)) await registry.teardownOf(id);
    if (this.#outdated.has(id)) return this.#resolve(id);
    const madeMeanwhile = registry.get(id);
    if (madeMeanwhile) return madeMeanwhile.handle;

    if (!options) {
      const why = this.#resolveAgent ? `'resolveAgent' gave nothing for it` : `the runtime has no 'resolveAgent'`;
      throw new RookeryError('AGENT_NOT_FOUND', `There is no agent '${id}', and ${why}.`);
    }
    if (!isObject(options) || (options.id ?? id) !== id) {
      throw invalidOption('resolveAgent', `it must give the options of the agent that was asked for, '${id}'.`);
    }
    return this.#fleet.createAgent({ ...options, id });
  }
}
