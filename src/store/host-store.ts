import type { Store } from '../protocol/store.js';
import { checkHistorySize, type Method, type Result } from './calls.js';

interface Primitives {
  boolean: boolean;
  number: number;
  string: string;
}

function wrongAnswer(what: string, expected: string): Error {
  return new Error(`${what} must be ${expected}. Check the store with storeContract from 'rookery/testing'.`);
}

function typed<Type extends keyof Primitives>(type: Type, value: unknown, what = 'its result'): Primitives[Type] {
  if (typeof value !== type) throw wrongAnswer(what, `a ${type}`);
  return value as Primitives[Type];
}

function list<Item>(value: Item[], what = 'its result'): Item[] {
  if (!Array.isArray(value)) throw wrongAnswer(what, 'an array');
  return Array.from(value);
}

/** Each method's result as plain data, so that a row object or a forgotten `return` fails that call alone. */
const PLAIN: { [Name in Method]: (result: Result<Name>) => Result<Name> } = {
  append: (result) => typed('boolean', result),
  read: (slice) => {
    const records = list(slice?.records, "'records'").map((record) => typed('string', record, 'a record'));
    checkHistorySize(records.reduce((size, record) => size + record.length, 0));
    return { from: typed('number', slice.from, "'from'"), records };
  },
  listSessions: (sessions) =>
    list(sessions).map(({ id, createdAt, updatedAt }) => ({
      id: typed('string', id, "'id'"),
      createdAt: typed('number', createdAt, "'createdAt'"),
      updatedAt: typed('number', updatedAt, "'updatedAt'"),
    })),
  deleteSession: (result) => typed('boolean', result),
  expireSessions: (result) => typed('number', result),
  purge: () => undefined,
  getRecord: (value) => (value === undefined ? undefined : typed('string', value, 'a result other than undefined')),
  putRecord: () => undefined,
  deleteRecord: (result) => typed('boolean', result),
  listRecords: (records) =>
    list(records).map(({ key, value }) => ({
      key: typed('string', key, "'key'"),
      value: typed('string', value, "'value'"),
    })),
};

export const STORE_METHODS = Object.keys(PLAIN) as Method[];

/** A host's own store, with its results checked and made safe to send to another thread. */
export function checkedStore(store: Store): Store {
  const checked = STORE_METHODS.map((method) => [
    method,
    async (...args: unknown[]) => PLAIN[method]((await Reflect.apply(store[method], store, args)) as never),
  ]);
  return Object.fromEntries(checked);
}
