import { randomUUID } from 'node:crypto';
import { type Agent, type AgentSettings, type ModuleHost, RookeryError } from '../index.js';
import { messageOf } from '../protocol/errors.js';
import { invalidOption } from '../protocol/options.js';
import { ignore } from '../supervisor/deferred.js';
import { warn } from '../supervisor/event-bus.js';
import { eachRecord } from '../supervisor/paging.js';
import { type AgentChoices, type AgentSpec, type Offer, settingsOf } from './agent-spec.js';

const COLLECTION = 'fleet/agents';
const FORMAT = 1;

function decode(text: string): AgentSpec {
  const { format, ...spec } = JSON.parse(text);
  if (format === FORMAT) return spec;
  throw new RookeryError(
    'STORE_FAILED',
    `It is stored in format ${format}, and this Rookery reads ${FORMAT}. Upgrade Rookery.`,
  );
}

/**
 * The agents that callers made. What a caller chose is stored, and never what its template gave, so each start applies
 * the operator's settings as they are then.
 */
export class Roster {
  readonly #host: ModuleHost;
  readonly #offer: Offer;
  /** Those of the registered agents that came from here, and not from the host. */
  readonly #own = new Set<string>();
  /** The last change of each agent that has one under way. These never reject. */
  readonly #changes = new Map<string, Promise<void>>();

  constructor(host: ModuleHost, offer: Offer) {
    this.#host = host;
    this.#offer = offer;
    host.runtime.events.on('agent-removed', ({ agentId }) => this.#own.delete(agentId));
  }

  /** An agent that the operator's settings no longer allow stays stored, and says why when it is used. */
  async restore(): Promise<void> {
    const { runtime, store } = this.#host;
    await this.#checkTemplates();
    const problems: string[] = [];
    for await (const { key: id, value } of eachRecord(store, '', COLLECTION)) {
      try {
        if (!runtime.getAgent(id)) this.#register(id, settingsOf(`Agent '${id}'`, decode(value), this.#offer));
      } catch (thrown) {
        problems.push(messageOf(thrown));
      }
    }
    if (problems.length > 0) warn(`${problems.length} of the stored agents could not be loaded`, problems[0]);
  }

  /** For an agent that another replica made, or that could not be loaded. */
  async resolve(id: string): Promise<AgentSettings | undefined> {
    const spec = await this.#read(id);
    const settings = spec && settingsOf(`Agent '${id}'`, spec, this.#offer);
    if (settings && !this.#host.runtime.getAgent(id)) this.#own.add(id);
    return settings;
  }

  /** Waits for a change that is under way, so that one batch can make an agent and use it. */
  async find(id: string): Promise<Agent> {
    const change = this.#changes.get(id);
    if (change) await change;
    return this.#host.runtime.getAgent(id) ?? this.#host.runtime.loadAgent(id);
  }

  create(id: string, spec: AgentSpec): Promise<Agent> {
    return this.#inOrder(id, async () => {
      const { runtime } = this.#host;
      const settings = settingsOf('agent.create', spec, this.#offer);
      // The id may be that of an agent that is not loaded yet.
      await runtime.loadAgent(id).catch((error: RookeryError) => {
        if (error.code !== 'AGENT_NOT_FOUND') throw error;
      });
      if (runtime.getAgent(id))
        throw new RookeryError('DUPLICATE_ID', `There is already an agent '${id}'. Choose another id.`);
      const agent = this.#register(id, settings);
      await this.#write(id, spec).catch(async (error) => {
        await agent[Symbol.asyncDispose]();
        throw error;
      });
      return agent;
    });
  }

  update(id: string, choices: AgentChoices): Promise<Agent> {
    return this.#inOrder(id, async () => {
      const agent = await this.#host.runtime.loadAgent(id);
      const before = this.#own.has(id) ? await this.#read(id) : undefined;
      if (!before)
        throw invalidOption('agent.update', `agent '${id}' is the operator's, so only the operator can change it.`);
      const spec = { ...before, ...choices };
      const [old, changed] = [before, spec].map((each) => settingsOf('agent.update', each, this.#offer));
      agent.update(changed as AgentSettings);
      await this.#write(id, spec).catch((error) => {
        agent.update({ ...Object.fromEntries(Object.keys(changed ?? {}).map((name) => [name, undefined])), ...old });
        throw error;
      });
      return agent;
    });
  }

  remove(id: string, purge: boolean): Promise<boolean> {
    return this.#inOrder(id, async () => {
      const wasStored = await this.forget(id);
      return (await this.#host.runtime.removeAgent(id, { purge })) || wasStored;
    });
  }

  forget(id: string): Promise<boolean> {
    return this.#host.store.deleteRecord('', COLLECTION, id);
  }

  /** A template is tried on an agent, so that a mistake in it fails the set-up and not a caller. */
  async #checkTemplates(): Promise<void> {
    for (const [name, settings] of Object.entries(this.#offer.templates ?? {})) {
      try {
        await this.#host.runtime.agent({ ...settings, id: randomUUID() })[Symbol.asyncDispose]();
      } catch (thrown) {
        throw invalidOption('templates', `'${name}' makes no agent. ${messageOf(thrown)}`);
      }
    }
  }

  #register(id: string, settings: AgentSettings): Agent {
    const agent = this.#host.runtime.agent({ ...settings, id });
    this.#own.add(id);
    return agent;
  }

  async #read(id: string): Promise<AgentSpec | undefined> {
    const text = await this.#host.store.getRecord('', COLLECTION, id);
    return text === undefined ? undefined : decode(text);
  }

  #write(id: string, spec: AgentSpec): Promise<void> {
    return this.#host.store.putRecord('', COLLECTION, id, JSON.stringify({ format: FORMAT, ...spec }));
  }

  #inOrder<Result>(id: string, change: () => Promise<Result>): Promise<Result> {
    const result = Promise.resolve(this.#changes.get(id)).then(change);
    const ended: Promise<void> = result.then(ignore, ignore).then(() => {
      if (this.#changes.get(id) === ended) this.#changes.delete(id);
    });
    this.#changes.set(id, ended);
    return result;
  }
}
