import { createHash, randomUUID } from 'node:crypto';
import type { Endpoint } from '../../protocol/endpoint.js';
import { messageOf, RookeryError } from '../../protocol/errors.js';
import type { CustomModel } from './custom-model.js';

export type ApiKey = string | (() => string | Promise<string>);

/** Headers, queries and proxy URLs can hold credentials too, so the whole endpoint is kept with the key. */
export interface Credentials {
  endpoint?: Endpoint;
  key?: ApiKey | undefined;
  /** In place of an endpoint. */
  custom?: CustomModel;
}

interface Entry extends Credentials {
  account?: string;
  sharedAccount?: string;
  asking?: Promise<string> | undefined;
}

/** A function stands for its key, or its model, whatever it goes on to give. */
const functionIds = new WeakMap<object, string>();

function identityOf(source: unknown): unknown {
  if (typeof source !== 'function') return source;
  if (!functionIds.has(source)) functionIds.set(source, randomUUID());
  return functionIds.get(source);
}

function digest(value: unknown, length: number): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, length);
}

/** A shorter key might be found by trying guesses against its digest. */
const UNGUESSABLE_LENGTH = 24;

/** Secrets, by the object that stands for them. They cannot be reached from it, and are dropped with it. */
const entries = new WeakMap<object, Entry>();

export const keyring = {
  add(handle: object, credentials: Credentials): void {
    entries.set(handle, credentials);
  },

  has(handle: unknown): boolean {
    return entries.has(handle as object);
  },

  credentials(handle: object): Credentials {
    return entries.get(handle) as Entry;
  },

  /** The same for all handles with one endpoint and key, and shows neither. */
  account(handle: object): string {
    const entry = entries.get(handle) as Entry;
    if (!entry.account) {
      const { baseUrl, headers, query } = entry.endpoint ?? {};
      const identity = identityOf(entry.key ?? entry.custom?.generate) ?? [headers, query];
      entry.account = digest([baseUrl, identity], 16);
    }
    return entry.account;
  },

  /**
   * As `account`, but the same in every process, and safe to store. A function has no identity between processes, so
   * its provider's name stands for it. Of a secret that might be guessed, 18 bits are kept: too few to single it out.
   */
  sharedAccount(handle: { name: string }): string {
    const entry = entries.get(handle) as Entry;
    if (!entry.sharedAccount) {
      const { key = entry.custom?.generate, endpoint: { baseUrl, headers, query } = {} } = entry;
      const isLong = typeof key === 'string' && key.length >= UNGUESSABLE_LENGTH;
      entry.sharedAccount =
        typeof key === 'function'
          ? digest([baseUrl, handle.name], 16)
          : digest([baseUrl], 8) + digest([baseUrl, key ?? [headers, query]], isLong ? 16 : 3);
    }
    return entry.sharedAccount;
  },

  /** Asks the host's function for a key. Requests that ask while it is working share its answer. */
  currentKey(handle: object): Promise<string> {
    const entry = entries.get(handle) as Entry;
    entry.asking ??= askForKey(entry.key as () => unknown).finally(() => {
      entry.asking = undefined;
    });
    return entry.asking;
  },
};

const KEY_DEADLINE_MS = 60_000;

async function askForKey(source: () => unknown): Promise<string> {
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${KEY_DEADLINE_MS} ms`)), KEY_DEADLINE_MS).unref();
  });
  try {
    const key = await Promise.race([source(), deadline]);
    if (typeof key === 'string' && key.trim() !== '') return key.trim();
    throw new Error('it must give a string that is not blank');
  } catch (cause) {
    throw new RookeryError('PROVIDER_ERROR', messageOf(cause));
  } finally {
    clearTimeout(timer);
  }
}
