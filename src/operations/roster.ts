import { randomUUID } from 'node:crypto';
import { type Agent, type AgentSettings, type ModuleHost, RookeryError, type Runtime } from '../index.js';
import { messageOf } from '../protocol/errors.js';
import { KeyedSequence } from '../protocol/keyed-sequence.js';
import { invalidOption } from '../protocol/options.js';
import { pause } from '../protocol/pause.js';
import { ignore } from '../protocol/rejections.js';
import { warn } from '../protocol/warn.js';
import { type AgentChoices, type AgentSpec, CHOICE_RULES, type Offer, settingsOf } from './agent-spec.js';
import { StoredSpecs } from './stored-specs.js';

/** How often a runtime on a shared store looks for what its replicas have changed. */
const FOLLOW_MS = 1000;
const NO_CHOICES = Object.fromEntries(Object.keys(CHOICE_RULES).map((name) => [name, undefined]));

/** Keeps the registered agents that callers made in step with the store. */
export class Roster {
  readonly #runtime: Runtime;
  readonly #closing: AbortSignal;
  readonly #offer: Offer;
  readonly #stored: StoredSpecs;
  /** Those of the registered agents that came from here and not from the host, each with its template's name. */
  readonly #own = new Map<string, string | undefined>();
  /** The host's agents that callers removed. Their jobs, channels and peers must not reach an agent of a caller's. */
  readonly #reserved = new Set<string>();
  /** The last change of each agent that has one under way. These never reject. */
  readonly #changes = new KeyedSequence();
  #following: Promise<void> | undefined;

  constructor({ runtime, store, dir, closing }: ModuleHost, offer: Offer) {
    this.#runtime = runtime;
    this.#closing = closing;
    this.#offer = offer;
    this.#stored = new StoredSpecs(store, dir === undefined);
    runtime.events.on('agent-removed', ({ agentId }) => this.#own.delete(agentId));
  }

  async restore(): Promise<void> {
    await this.#checkTemplates();
    const { changes } = this.#stored;
    if (!changes) return this.#catchUp(undefined);
    const follow = () => changes.follow((ids) => this.#catchUp(ids));
    await follow();
    this.#following = (async () => {
      // The turns that need a store which is down report that. The next look makes up for this one.
      while (await pause(FOLLOW_MS, this.#closing, { ref: false })) await follow().catch(ignore);
    })();
  }

  async close(): Promise<void> {
    await Promise.all([this.#following, this.#changes.ended()]);
  }

  /** For an agent that another replica has only just made, or that could not be loaded. */
  async resolve(id: string): Promise<AgentSettings | undefined> {
    const spec = await this.#stored.read(id);
    const settings = spec && settingsOf(`Agent '${id}'`, spec, this.#offer);
    if (spec && !this.#runtime.getAgent(id)) this.#own.set(id, spec.template);
    return settings;
  }

  /** Waits for a change that is under way, so that one batch can make an agent and use it. */
  async find(id: string): Promise<Agent> {
    const change = this.#changes.endOf(id);
    if (change) await change;
    return this.#runtime.getAgent(id) ?? this.#load(id);
  }

  create(id: string, spec: AgentSpec): Promise<Agent> {
    return this.#changes.run(id, async () => {
      // The id may be that of an agent that is not loaded yet.
      await this.#runtime.loadAgent(id).catch((error: RookeryError) => {
        if (error.code !== 'AGENT_NOT_FOUND') throw error;
      });
      if (this.#runtime.getAgent(id))
        throw new RookeryError('DUPLICATE_ID', `There is already an agent '${id}'. Choose another id.`);
      if (this.#reserved.has(id))
        throw new RookeryError('DUPLICATE_ID', `The id '${id}' is the operator's. Choose another.`);
      return this.#commit('agent.create', id, spec, undefined);
    });
  }

  update(id: string, choices: AgentChoices): Promise<Agent> {
    return this.#changes.run(id, async () => {
      const before = this.#isHosts(id) ? undefined : await this.#stored.read(id);
      if (before) return this.#commit('agent.update', id, { ...before, ...choices }, before);
      await this.#load(id);
      throw invalidOption('agent.update', `agent '${id}' is the operator's, so only the operator can change it.`);
    });
  }

  remove(id: string, purge: boolean): Promise<boolean> {
    return this.#changes.run(id, async () => {
      if (this.#isHosts(id)) this.#reserved.add(id);
      const wasStored = await this.forget(id);
      return (await this.#runtime.removeAgent(id, { purge })) || wasStored;
    });
  }

  forget(id: string): Promise<boolean> {
    return this.#stored.delete(id);
  }

  /** The runtime's own message speaks of `resolveAgent`, which a caller knows nothing of. */
  #load(id: string): Promise<Agent> {
    return this.#runtime.loadAgent(id).catch((error: RookeryError) => {
      if (error.code !== 'AGENT_NOT_FOUND') throw error;
      throw new RookeryError(
        error.code,
        `There is no agent '${id}'. agent.list lists them, and agent.create makes one.`,
      );
    });
  }

  /** The runtime checks the settings, so it gets them first, and gives them back if they cannot be stored. */
  async #commit(where: string, id: string, spec: AgentSpec, before: AgentSpec | undefined): Promise<Agent> {
    await this.#apply(where, id, spec);
    const agent = this.#runtime.getAgent(id) as Agent;
    await this.#stored.write(id, spec).catch(async (error) => {
      await this.#apply(where, id, before);
      throw error;
    });
    return agent;
  }

  /** Makes the registered agent what `spec` says, or removes it if there is none. */
  async #apply(where: string, id: string, spec: AgentSpec | undefined): Promise<void> {
    const settings = spec && settingsOf(where, spec, this.#offer);
    if (this.#own.has(id) && (!spec || spec.template !== this.#own.get(id))) await this.#runtime.removeAgent(id);
    if (!spec || this.#isHosts(id)) return;
    const agent = this.#runtime.getAgent(id);
    if (agent) agent.update({ ...NO_CHOICES, ...settings });
    else this.#runtime.agent({ ...settings, id });
    this.#own.set(id, spec.template);
  }

  /** With no ids, anything may have changed. An agent that the operator no longer allows stays stored, and says why when it is used. */
  async #catchUp(ids: Set<string> | undefined): Promise<void> {
    const problems: string[] = [];
    const apply = (id: string, spec: AgentSpec | undefined) =>
      this.#apply(`Agent '${id}'`, id, spec).catch((thrown) => problems.push(messageOf(thrown)));
    const unsure = ids ?? new Set(this.#own.keys());
    if (!ids) {
      for await (const [id, spec] of this.#stored.all())
        if (!unsure.has(id) && !this.#changes.endOf(id)) await apply(id, spec);
    }
    await Promise.all(
      [...unsure].map((id) => this.#changes.run(id, async () => apply(id, await this.#stored.read(id)))),
    );
    if (problems.length > 0 && !this.#closing.aborted)
      warn(`${problems.length} of the stored agents could not be loaded`, problems[0]);
  }

  /** A template is tried on an agent, so that a mistake in it fails the set-up and not a caller. */
  async #checkTemplates(): Promise<void> {
    for (const [name, settings] of Object.entries(this.#offer.templates ?? {})) {
      try {
        await this.#runtime.agent({ ...settings, id: randomUUID() })[Symbol.asyncDispose]();
      } catch (thrown) {
        throw invalidOption('templates', `'${name}' makes no agent. ${messageOf(thrown)}`);
      }
    }
  }

  #isHosts(id: string): boolean {
    return !this.#own.has(id) && this.#runtime.getAgent(id) !== undefined;
  }
}
