import pLimit from 'p-limit';
import { eachRecord } from '../protocol/paging.js';
import type { Page, Store } from '../protocol/store.js';
import { type MemoryEngine, ownNamespace, type StoredMemory } from './engine.js';
import { Ranking } from './search/ranking.js';
import { digestOf, queryTermsOf, termsOf } from './search/terms.js';

/** How many of a term's memories are read, newest first. */
const DEPTH = 1000;
/** How many calls one memory or query has open on the store. */
const FAN_OUT = 32;
const STAMP_DIGITS = 12;

/** The owner and the collection of some keyed records. */
type Shelf = [owner: string, collection: string];

/** An agent owns the records of its own namespace, so any runtime's purge erases them. */
function shelfOf(namespace: string, part: string): Shelf {
  const [kind, name = ''] = namespace.split(':');
  return kind === 'agent' ? [name, `memory.1.${part}`] : ['', `memory.1.shared.${name}.${part}`];
}

const textsOf = (namespace: string): Shelf => shelfOf(namespace, 'texts');
/** What an agent wrote to shared namespaces. The runtime owns it, since a purge reads it after the agent's records have gone. */
const writtenBy = (author: string): Shelf => ['', `memory.1.by.${author}`];

/** Where a memory's records are. It has none of the text. */
interface Trace {
  namespace: string;
  id: string;
  /** Of each of its postings. The newest sorts first. */
  key: string;
  digests: string[];
  /** Set if a purge needs the trace to find it. */
  sharedBy: string | undefined;
}

function traceOf({ namespace, id, text, author, createdAt }: StoredMemory): Trace {
  return {
    namespace,
    id,
    key: (16 ** STAMP_DIGITS - 1 - createdAt).toString(16).padStart(STAMP_DIGITS, '0') + id,
    digests: termsOf(text).map((term) => digestOf(namespace, term)),
    sharedBy: author && namespace !== ownNamespace(author) ? author : undefined,
  };
}

/** No call is left running behind a failure, where it could outlast a purge. */
async function fanOut<Item, Result>(items: Item[], call: (item: Item) => Promise<Result>): Promise<Result[]> {
  const limit = pLimit(FAN_OUT);
  const calls = items.map((item) => limit(call, item));
  await Promise.allSettled(calls);
  return Promise.all(calls);
}

/**
 * An inverted index in a store's keyed records, with a collection for each term. There are no transactions, so the
 * order of writes does their work: a memory exists once its text does, which is written last and deleted first. A
 * posting without a text is passed over, and a posting's key holds its time, so a delete never takes a newer one's.
 */
export class RecordEngine implements MemoryEngine {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async remember(memory: StoredMemory): Promise<StoredMemory> {
    const kept = await this.#get(memory.namespace, memory.id);
    if (kept) return kept;
    const trace = traceOf(memory);
    const { namespace, id, key, digests, sharedBy } = trace;
    if (sharedBy) await this.#store.putRecord(...writtenBy(sharedBy), key, JSON.stringify(trace));
    await fanOut(digests, (digest) => this.#store.putRecord(...shelfOf(namespace, digest), key, ''));
    await this.#store.putRecord(...textsOf(namespace), id, JSON.stringify(memory));
    return memory;
  }

  async recall(namespaces: readonly string[], query: string, limit: number): Promise<StoredMemory[]> {
    const wanted = queryTermsOf(query).flatMap((term) => namespaces.map((namespace) => ({ namespace, term })));
    const lists = await fanOut(wanted, async ({ namespace, term }) => {
      const postings = await this.#store.listRecords(...shelfOf(namespace, digestOf(namespace, term)), {
        limit: DEPTH,
      });
      return { term, refs: postings.map(({ key }) => `${namespace} ${key.slice(STAMP_DIGITS)}`) };
    });
    const ranking = new Ranking<string>(limit);
    for (const { term, refs } of lists) {
      ranking.count(term, refs.length);
      ranking.add([term], refs);
    }
    const found = await fanOut(ranking.shortlist(), (ref) => this.#get(...(ref.split(' ') as [string, string])));
    return ranking.best(found.filter((memory) => memory !== undefined));
  }

  async list(namespace: string, page: Page): Promise<StoredMemory[]> {
    return (await this.#store.listRecords(...textsOf(namespace), page)).map(({ value }) => JSON.parse(value));
  }

  async forget(namespace: string, id: string): Promise<boolean> {
    const memory = await this.#get(namespace, id);
    return memory !== undefined && this.#delete(traceOf(memory));
  }

  async purge(author: string): Promise<void> {
    for await (const { value } of eachRecord(this.#store, ...writtenBy(author))) await this.#delete(JSON.parse(value));
    // The runtime has done this already, but a write that was under way may have ended since.
    await this.#store.purge(author);
  }

  async #get(namespace: string, id: string): Promise<StoredMemory | undefined> {
    const json = await this.#store.getRecord(...textsOf(namespace), id);
    return json === undefined ? undefined : JSON.parse(json);
  }

  async #delete({ namespace, id, key, digests, sharedBy }: Trace): Promise<boolean> {
    const wasKept = await this.#store.deleteRecord(...textsOf(namespace), id);
    await fanOut(digests, (digest) => this.#store.deleteRecord(...shelfOf(namespace, digest), key));
    if (sharedBy) await this.#store.deleteRecord(...writtenBy(sharedBy), key);
    return wasKept;
  }
}
