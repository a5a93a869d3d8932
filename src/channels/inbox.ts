import { hash } from 'node:crypto';
import { eachRecord } from '../protocol/paging.js';
import type { Store } from '../protocol/store.js';
import type { ChannelMessage } from './channel.js';

/** A message that was accepted, and whose reply has not all been sent. */
export interface Entry {
  readonly key: string;
  /** Its place in the order of arrival. */
  readonly place: number;
  readonly message: ChannelMessage;
  /** How many of its turns were cut off by a close, and may be run again. */
  reruns: number;
  /** Its reply, in parts, once it has one. */
  parts?: string[];
}

/** Outlives its entry, to tell a redelivery from a new message. It holds nothing of the message. */
interface Trace {
  at: number;
  sentParts: number;
}

const TRACE_LIFE_MS = 7 * 86_400_000;

export function keyOf({ chat, id }: ChannelMessage): string {
  return hash('sha256', JSON.stringify([chat, id]), 'hex').slice(0, 32);
}

/** What one channel keeps in the store. Entries belong to the agent, so that a purge erases them. */
export class Inbox {
  readonly #store: Store;
  readonly #agentId: string;
  readonly #entries: string;
  readonly #traces: string;
  readonly #checkLease: () => void;

  /** `checkLease` throws if the inbox may no longer be written to. */
  constructor(store: Store, name: string, agentId: string, checkLease: () => void) {
    this.#checkLease = checkLease;
    this.#store = store;
    this.#agentId = agentId;
    this.#entries = `channels.inbox.${name}`;
    this.#traces = `channels.seen.${name}`;
  }

  /** In order of arrival. */
  async entries(): Promise<Entry[]> {
    const entries: Entry[] = [];
    for await (const { value } of eachRecord(this.#store, this.#agentId, this.#entries))
      entries.push(JSON.parse(value));
    return entries.sort((a, b) => a.place - b.place);
  }

  async has(key: string): Promise<boolean> {
    return (await this.#store.getRecord(this.#agentId, this.#entries, key)) !== undefined;
  }

  async save(entry: Entry): Promise<void> {
    this.#checkLease();
    await this.#store.putRecord(this.#agentId, this.#entries, entry.key, JSON.stringify(entry));
  }

  async remove(key: string): Promise<void> {
    this.#checkLease();
    await this.#store.deleteRecord(this.#agentId, this.#entries, key);
  }

  /** Undefined for a message that has not been answered, even in part. */
  async sentParts(key: string): Promise<number | undefined> {
    const value = await this.#store.getRecord('', this.#traces, key);
    return value === undefined ? undefined : (JSON.parse(value) as Trace).sentParts;
  }

  async noteSent(key: string, sentParts: number): Promise<void> {
    this.#checkLease();
    const trace: Trace = { at: Date.now(), sentParts };
    await this.#store.putRecord('', this.#traces, key, JSON.stringify(trace));
  }

  /** Deletes the traces of messages too old to be delivered again. */
  async sweep(isOpen: (key: string) => Promise<boolean> | undefined, signal: AbortSignal): Promise<void> {
    const before = Date.now() - TRACE_LIFE_MS;
    for await (const { key, value } of eachRecord(this.#store, '', this.#traces)) {
      if (signal.aborted) return;
      if ((JSON.parse(value) as Trace).at < before && !(await isOpen(key)))
        await this.#store.deleteRecord('', this.#traces, key);
    }
  }
}
