import { randomUUID } from 'node:crypto';
import type { Store } from '../protocol/store.js';

/** At this many records, or names in one, the log is deleted instead, and its readers load everything again. */
const LONGEST_LOG = 10_000;

interface Entry {
  /** No two entries are alike, so a reader can tell whether the log is still the one that it was reading. */
  id: string;
  names: string[];
}

/** The names of things that were set or removed, for the runtimes that share a store. */
export class ChangeLog {
  readonly #store: Store;
  readonly #log: [owner: string, session: string];
  #last: { seq: number; text: string | undefined } | undefined;
  #batch: { names: Set<string>; written: Promise<void> } | undefined;
  #writing: Promise<void> = Promise.resolve();

  constructor(store: Store, module: string) {
    this.#store = store;
    // No agent can have this id.
    this.#log = [`${module}.changes`, 'log'];
  }

  /** Call it once the change is stored. Names that come during one write share the next. */
  announce(name: string): Promise<void> {
    if (!this.#batch) {
      const names = new Set<string>();
      const written = this.#writing.then(() => {
        this.#batch = undefined;
        return this.#write([...names]);
      });
      this.#batch = { names, written };
      this.#writing = written.catch(() => {});
    }
    this.#batch.names.add(name);
    return this.#batch.written;
  }

  /** Passes on what has changed since the last call that succeeded: `undefined` if that cannot be known. */
  async follow(apply: (names: Set<string> | undefined) => Promise<void>): Promise<void> {
    let slice = this.#last && (await this.#store.read(...this.#log, this.#last.seq));
    if (slice?.records.length && slice.records[0] === this.#last?.text) {
      await apply(new Set(slice.records.slice(1).flatMap((text) => (JSON.parse(text) as Entry).names)));
    } else {
      slice = await this.#store.read(...this.#log, -1);
      if (slice.records.length === 0) {
        await this.#write([]);
        slice = await this.#store.read(...this.#log, -1);
      }
      await apply(undefined);
    }
    this.#last = { seq: Math.max(0, slice.from + slice.records.length - 1), text: slice.records.at(-1) };
  }

  async #write(names: string[]): Promise<void> {
    const text = JSON.stringify({ id: randomUUID(), names } satisfies Entry);
    for (;;) {
      const { from, records } = await this.#store.read(...this.#log, -1);
      if (from >= LONGEST_LOG || names.length >= LONGEST_LOG)
        return void (await this.#store.deleteSession(...this.#log));
      if (await this.#store.append(...this.#log, from + records.length, [text])) return;
    }
  }
}
