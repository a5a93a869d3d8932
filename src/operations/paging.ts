import { about, is, type Rule } from '../protocol/options.js';

/** How every operation that lists gives its list: `after` and `limit` in, `next` out. */

export interface Paging {
  after?: string | undefined;
  limit?: number | undefined;
}

export interface Paged<Item> {
  items: Item[];
  next: string | undefined;
}

export const NEXT = about(`Set if there is more: pass it as 'after'.`, is.string);

export function pagingRules(byDefault: number, most: number): Record<keyof Paging, Rule> {
  return {
    after: about(`The 'next' of the page before.`, is.string),
    limit: about(`The most to give. Default: ${byDefault}.`, is.integer(1, most)),
  };
}

/** `found` must go past `limit` if another page follows, so read one more than a page. */
export function firstPage<Item>(found: Item[], limit: number, keyOf: (item: Item) => string): Paged<Item> {
  return { items: found.slice(0, limit), next: found.length > limit ? keyOf(found[limit - 1] as Item) : undefined };
}

/** A page of a list that is held whole, in the order of its keys. */
export function pageByKey<Item>(
  all: Item[],
  { after, limit }: Paging & { limit: number },
  keyOf: (item: Item) => string,
): Paged<Item> {
  const rest = all.filter((item) => after === undefined || keyOf(item) > after);
  rest.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  return firstPage(rest, limit, keyOf);
}
