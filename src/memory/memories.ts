import { hash } from 'node:crypto';
import { asRookeryError, RookeryError } from '../protocol/errors.js';
import { hintFor, invalidOption } from '../protocol/options.js';
import type { Page } from '../protocol/store.js';
import { DEADLINE_MS, settlesInTime } from '../store/calls.js';
import type { ModuleHost } from '../supervisor/modules/module.js';
import { isEngine, type MemoryEngine, memoryStopped, ownNamespace, type StoredMemory } from './engine.js';
import { RecordEngine } from './record-engine.js';
import { DEFAULT_RECALLED, MEMORY_LIMITS } from './rules.js';
import { SqliteEngine } from './sqlite/engine.js';

export const EMBEDDED = 'embedded';

export interface Memory {
  id: string;
  text: string;
  /** Milliseconds since the epoch. */
  createdAt: number;
  /** The shared namespace that it is in. An agent's own memory has none. */
  shared?: string;
  /** The agent that it belongs to, or that wrote it to a shared namespace. */
  agent?: string;
}

/** The shared namespace if there is one, and otherwise the agent's own. */
interface Place {
  engine: string;
  agent?: string | undefined;
  shared?: string | undefined;
}

const SHARED = 'shared:';

function namespaceOf({ agent, shared }: Omit<Place, 'engine'>): string {
  return shared === undefined ? ownNamespace(agent as string) : SHARED + shared;
}

function toMemory({ id, text, createdAt, namespace, author }: StoredMemory): Memory {
  const shared = namespace.startsWith(SHARED) && { shared: namespace.slice(SHARED.length) };
  return { id, text, createdAt, ...shared, ...(author && { agent: author }) };
}

/** The memories of one runtime, in all of its engines. Callers have checked the input and the right to use it. */
export class Memories {
  readonly host: ModuleHost;
  readonly embedded: SqliteEngine | RecordEngine;
  readonly defaultEngine: string;
  /** Each call in flight, with the agent that it writes for. */
  readonly #calls = new Map<Promise<unknown>, string | undefined>();
  #isClosed = false;

  constructor(host: ModuleHost, defaultEngine = EMBEDDED) {
    this.host = host;
    this.embedded = host.dir ? new SqliteEngine(host.dir) : new RecordEngine(host.store);
    this.defaultEngine = defaultEngine;
  }

  get engineNames(): string[] {
    return [...this.host.engines('memory').keys()];
  }

  engine(name: string, where = 'memory'): MemoryEngine {
    const engine = name === EMBEDDED ? this.embedded : this.host.engines('memory').get(name);
    if (isEngine.test(engine)) return engine as MemoryEngine;
    const problem = engine
      ? `is not ${isEngine.expected}.`
      : `no module has. ${hintFor(name, this.engineNames, 'engines')}`;
    throw invalidOption(where, `'engine' names '${name}', which ${problem}`);
  }

  async remember(place: Place, given: string): Promise<Memory> {
    const namespace = namespaceOf(place);
    const { agent: author } = place;
    const text = given.trim().toWellFormed();
    const id = hash('sha256', JSON.stringify([namespace, author, text])).slice(0, 16);
    const memory = { namespace, id, text, author, createdAt: Date.now() };
    return toMemory(await this.#call(place.engine, (engine) => engine.remember(memory), author));
  }

  async recall(
    { engine, agent, shared }: Omit<Place, 'shared'> & { shared: readonly string[] },
    query: string,
    limit = DEFAULT_RECALLED,
  ): Promise<Memory[]> {
    const namespaces = [...(agent ? [ownNamespace(agent)] : []), ...shared.map((name) => SHARED + name)];
    const found = await this.#call(engine, (named) => named.recall(namespaces, query, limit));
    return found.map(toMemory);
  }

  async list(place: Place, page: Page): Promise<Memory[]> {
    return (await this.#call(place.engine, (engine) => engine.list(namespaceOf(place), page))).map(toMemory);
  }

  forget(place: Place, id: string): Promise<boolean> {
    return this.#call(place.engine, (engine) => engine.forget(namespaceOf(place), id));
  }

  /** Every engine is asked, since the agent may have used any. A large purge may take long, so it has no deadline. */
  async purge(agentId: string): Promise<void> {
    // A turn that was cancelled does not wait for its tools.
    await settlesInTime(
      Promise.allSettled([...this.#calls].flatMap(([call, writer]) => (writer === agentId ? [call] : []))),
    );
    const purges = this.engineNames.map(async (name) => this.engine(name).purge(agentId));
    await Promise.allSettled(purges);
    await Promise.all(purges);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await settlesInTime(Promise.allSettled(this.#calls.keys()));
    if (this.embedded instanceof SqliteEngine) await this.embedded.close();
  }

  async #call<Result>(name: string, work: (engine: MemoryEngine) => Promise<Result>, writer?: string): Promise<Result> {
    if (this.#isClosed) throw memoryStopped();
    if (this.#calls.size >= MEMORY_LIMITS.callsInFlight) {
      throw new RookeryError('TOO_LARGE', `Memory has ${this.#calls.size} calls in flight. Wait for some to end.`);
    }
    const call = (async () => work(this.engine(name)))().finally(() => this.#calls.delete(call));
    this.#calls.set(call, writer);
    if (!(await settlesInTime(call))) {
      throw new RookeryError('STORE_FAILED', `Memory engine '${name}' did not answer within ${DEADLINE_MS / 1000} s.`);
    }
    return call.catch((thrown) => {
      throw asRookeryError(thrown, 'STORE_FAILED', `Memory engine '${name}' failed`);
    });
  }
}
