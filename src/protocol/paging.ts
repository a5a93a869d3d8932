import { is, optionChecker } from './options.js';
import type { Page, Store } from './store.js';

export interface ListOptions {
  /** The last id of the page before. */
  after?: string | undefined;
  /** Default: all of them. */
  limit?: number | undefined;
}

const PAGE_SIZE = 1000;
const checkListOptions = optionChecker<ListOptions>('The list', { after: is.string, limit: is.integer(1) });

/** Reads what `options` asks for in pages, so that no one call holds the store for long. */
export async function allPages<Item extends { id: string }>(
  options: ListOptions,
  read: (page: Page) => Promise<Item[]>,
): Promise<Item[]> {
  checkListOptions(options);
  const { limit = Infinity } = options;
  const items: Item[] = [];
  for (let isLast = false; !isLast && items.length < limit;) {
    const page = { after: items.at(-1)?.id ?? options.after, limit: Math.min(PAGE_SIZE, limit - items.length) };
    const found = await read(page);
    items.push(...found);
    isLast = found.length < page.limit;
  }
  return items;
}

/** Every keyed record of a collection, in order of key, read a page at a time. */
export async function* eachRecord(
  store: Store,
  owner: string,
  collection: string,
): AsyncGenerator<{ key: string; value: string }> {
  for (let after: string | undefined; ;) {
    const records = await store.listRecords(owner, collection, { after, limit: PAGE_SIZE });
    yield* records;
    if (records.length < PAGE_SIZE) return;
    after = records.at(-1)?.key;
  }
}
