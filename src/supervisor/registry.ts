import { RookeryError } from '../protocol/errors.js';
import type { Agent } from './agent.js';
import type { AgentHolder } from './holder.js';
import type { Mailbox } from './mail/mailbox.js';
import type { Settings } from './settings.js';
import type { Ledger } from './traffic/budget.js';

/**
 * All that an idle agent is. Handles and mail point at the record itself, never at its id, so nothing meant for a
 * removed agent can reach a later one with the same id.
 */
export class AgentRecord {
  readonly id: string;
  settings: Settings;
  handle!: Agent;
  mailbox: Mailbox | undefined;
  /** Made by its first turn under a budget. */
  ledger: Ledger | undefined;
  /** Made by its first use of a built-in tool. */
  holder: AgentHolder | undefined;
  isRemoved = false;

  constructor(id: string, settings: Settings) {
    this.id = id;
    this.settings = settings;
  }
}

export function agentRemoved(id: string): RookeryError {
  return new RookeryError('AGENT_REMOVED', `Agent '${id}' was removed. Make it again, and use the new handle.`);
}

export class Registry {
  readonly #capacity: number;
  readonly #agents = new Map<string, AgentRecord>();
  /** Ids that stay reserved until a teardown ends. The promises never reject. */
  readonly #teardowns = new Map<string, Promise<void>>();

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get size(): number {
    return this.#agents.size;
  }

  get(id: string): AgentRecord | undefined {
    return this.#agents.get(id);
  }

  all(): Iterable<AgentRecord> {
    return this.#agents.values();
  }

  add(id: string, settings: Settings): AgentRecord {
    if (this.#agents.has(id)) {
      throw new RookeryError(
        'DUPLICATE_ID',
        `There is already an agent '${id}'. Use runtime.getAgent(), or another id.`,
      );
    }
    if (this.#teardowns.has(id)) {
      throw new RookeryError(
        'DUPLICATE_ID',
        `Agent '${id}' is still being removed. Await runtime.removeAgent() first.`,
      );
    }
    if (this.#agents.size >= this.#capacity) {
      throw new RookeryError(
        'AGENT_LIMIT',
        `The runtime has ${this.#capacity} agents. Remove some, or raise 'maxAgents'.`,
      );
    }
    const agent = new AgentRecord(id, settings);
    this.#agents.set(id, agent);
    return agent;
  }

  /** Marks the agent removed, if there is one, and reserves its id while `tearDown` runs, after any earlier one. */
  remove(id: string, tearDown: () => Promise<void>, onDone: () => void): Promise<void> {
    const agent = this.#agents.get(id);
    if (agent) agent.isRemoved = true;
    this.#agents.delete(id);

    const free = (): void => {
      if (this.#teardowns.get(id) === reservation) this.#teardowns.delete(id);
      onDone();
    };
    const done = Promise.resolve(this.#teardowns.get(id)).then(tearDown);
    const reservation: Promise<void> = done.then(free, free);
    this.#teardowns.set(id, reservation);
    return reservation.then(() => done);
  }

  teardownOf(id: string): Promise<void> | undefined {
    return this.#teardowns.get(id);
  }

  async allTornDown(): Promise<void> {
    await Promise.all(this.#teardowns.values());
  }
}
