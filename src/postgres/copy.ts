import { RookeryError } from '../protocol/errors.js';
import type { FolderReader, StoredRecord, StoredSession } from '../store/sqlite/reader.js';
import type { WireStore } from './store.js';

/** How much is under way at once. */
const GROUP_COUNT = 1000;
const GROUP_SIZE = 4 * 2 ** 20;

const DIFFERENT = 'Postgres has a different one, which was left as it is.';

export interface Tally {
  copied: number;
  /** Postgres had it already. A session there may have gone on since. */
  present: number;
  skipped: number;
}

type Verdict = 'copied' | 'present' | { skipped: string };

interface Kind<Item> {
  items: Iterable<Item>;
  sizeOf(item: Item): number;
  nameOf(item: Item): string;
  copy(item: Item): Promise<Verdict>;
}

/** Only ever adds to `target`, so it can be run again after an interruption. */
export async function copyFolder(source: FolderReader, target: WireStore, onSkip: (notice: string) => void) {
  const sessions = await copyAll(onSkip, {
    items: source.sessions(),
    sizeOf: ({ size }) => size,
    nameOf: ({ agent, id }) => `Session '${id}' of agent '${agent}'`,
    copy: (session) => copySession(source, target, session),
  });
  const records = await copyAll(onSkip, {
    items: source.keyedRecords(),
    sizeOf: ({ value }) => value.length,
    nameOf: ({ owner, collection, key }) => `Record '${key}' in '${collection}'${owner && ` of agent '${owner}'`}`,
    copy: (record) => copyRecord(target, record),
  });
  return { sessions, records };
}

async function copyAll<Item>(onSkip: (notice: string) => void, kind: Kind<Item>): Promise<Tally> {
  const tally = { copied: 0, present: 0, skipped: 0 };
  async function copyOne(item: Item): Promise<void> {
    const verdict = await kind.copy(item).catch(skipIfTooLarge);
    tally[typeof verdict === 'string' ? verdict : 'skipped']++;
    if (typeof verdict !== 'string') onSkip(`${kind.nameOf(item)} was not copied. ${verdict.skipped}`);
  }
  for (const group of groupsOf(kind)) await Promise.all(group.map(copyOne));
  return tally;
}

function* groupsOf<Item>({ items, sizeOf }: Kind<Item>): Iterable<Item[]> {
  let group: Item[] = [];
  let size = 0;
  for (const item of items) {
    size += sizeOf(item);
    if (group.push(item) < GROUP_COUNT && size < GROUP_SIZE) continue;
    yield group;
    group = [];
    size = 0;
  }
  yield group;
}

function skipIfTooLarge(thrown: unknown): Verdict {
  if (thrown instanceof RookeryError && thrown.code === 'TOO_LARGE') return { skipped: thrown.message };
  throw thrown;
}

/** Adds records only after ones that it has written itself, or has found to be the same. */
async function copySession(source: FolderReader, target: WireStore, session: StoredSession): Promise<Verdict> {
  const { agent, id, length } = session;
  let verdict: Verdict = 'present';
  for (let from = 0; from < length;) {
    const records = source.slice(session, from);
    if (await target.append(agent, id, from, records, session)) {
      verdict = 'copied';
      from += records.length;
      continue;
    }
    const { records: stored } = await target.read(agent, id, from, records.length);
    if (stored.length === 0 || stored.some((record, at) => record !== records[at])) return { skipped: DIFFERENT };
    from += stored.length;
  }
  return verdict;
}

async function copyRecord(target: WireStore, { owner, collection, key, value }: StoredRecord): Promise<Verdict> {
  if (await target.addRecord(owner, collection, key, value)) return 'copied';
  return (await target.getRecord(owner, collection, key)) === value ? 'present' : { skipped: DIFFERENT };
}
