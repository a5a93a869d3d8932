import { LRUCache } from 'lru-cache';
import { RookeryError } from '../protocol/errors.js';
import type { Message } from '../protocol/message.js';
import { type Claim, decodeRecord, encodeRecord, type TranscriptRecord } from '../protocol/record.js';
import type { Store } from '../protocol/store.js';
import type { TurnOrder } from '../protocol/turn.js';
import type { Journal } from '../turn/context.js';
import { checkRepeat, digestOf, type NamedTurns, withNamedTurns } from './named-turns.js';

const CACHE_SIZE = 8 * 2 ** 20;

/** Another writer, such as a second replica on the same store, changed the session during a turn. */
export class SessionConflict extends RookeryError {
  constructor({ agentId, sessionId }: TurnOrder) {
    super('STORE_FAILED', `Session '${sessionId}' of agent '${agentId}' was changed elsewhere while this turn ran.`);
  }
}

/** The committed part of a session, from its latest compaction on. */
interface Transcript {
  history: readonly Message[];
  /** Counts every record, read or not. */
  length: number;
  windowStart: number | undefined;
  uncounted: number | undefined;
  namedTurns: NamedTurns | undefined;
  /** Whose the last record is, if it has a claim. */
  open: { turn: string; replica: string } | undefined;
  /** The turn of the last record that is more than a claim. */
  lastTurn: string | undefined;
  size: number;
  /** The text of the last record. No two records are alike, so it tells whether a cached copy still holds. */
  tail: string | undefined;
}

const EMPTY: Transcript = {
  history: [],
  length: 0,
  windowStart: undefined,
  uncounted: undefined,
  namedTurns: undefined,
  open: undefined,
  lastTurn: undefined,
  size: 0,
  tail: undefined,
};

/** Makes a record durable as number `seq` of its transcript, or resolves to `false` if that place is taken. */
type Append = (seq: number, text: string) => Promise<boolean>;

function isBareClaim({ claim, progress }: TranscriptRecord): boolean {
  return claim !== undefined && progress === undefined;
}

export class TurnJournal implements Journal {
  transcript: Transcript;
  latest: TranscriptRecord | undefined;
  /** Set in a shared session. */
  claimant: (() => Promise<Claim>) | undefined;
  readonly #order: TurnOrder;
  readonly #append: Append;

  /** Goes on from `known` with the `texts` that follow it. */
  constructor(order: TurnOrder, append: Append, known = EMPTY, texts: readonly string[] = []) {
    this.#order = order;
    this.#append = append;
    this.transcript = known;
    if (texts.length > 0) this.#extend(texts, texts.map(decodeRecord));
  }

  get history(): readonly Message[] {
    return this.transcript.history;
  }

  get size(): number {
    return this.transcript.size;
  }

  get uncounted(): number | undefined {
    return this.transcript.uncounted;
  }

  async commit(record: TranscriptRecord): Promise<void> {
    const { namedTurns } = this.transcript;
    if (this.#order.isNamed) record.digest = digestOf(this.#order);
    if (record.compacted && namedTurns) record.namedTurns = [...namedTurns];
    if (!(await this.#write(record))) throw new SessionConflict(this.#order);
  }

  /** Opens the turn in a shared session, with nothing said yet. Resolves to `false` if another writer was first. */
  claim(): Promise<boolean> {
    return this.#write({ turn: this.#order.id, messages: [] });
  }

  async #write(record: TranscriptRecord): Promise<boolean> {
    const { length, windowStart } = this.transcript;
    if (this.claimant && !record.ending) record.claim = await this.claimant();
    record.windowStart = record.compacted ? length : windowStart;
    const text = encodeRecord(record);
    if (!(await this.#append(length, text))) return false;
    this.#extend([text], [record]);
    return true;
  }

  #extend(texts: readonly string[], records: TranscriptRecord[]): void {
    const known = this.transcript;
    const from = records.findLastIndex((record) => record.compacted);
    const { history, size } = from < 0 ? known : EMPTY;
    const added = records.slice(Math.max(from, 0));
    const last = records.at(-1);
    this.transcript = {
      history: history.concat(added.flatMap((record) => record.compacted ?? (record.refused ? [] : record.messages))),
      length: known.length + texts.length,
      windowStart: last?.windowStart,
      uncounted:
        records.findLast((record) => record.progress && !record.refused)?.progress?.uncounted ?? known.uncounted,
      namedTurns: withNamedTurns(known.namedTurns, records, known.length),
      open: last?.claim && { turn: last.turn, replica: last.claim.replica },
      lastTurn: records.findLast((record) => !isBareClaim(record))?.turn ?? known.lastTurn,
      size: texts.slice(Math.max(from, 0)).reduce((sum, text) => sum + text.length, size),
      tail: texts.at(-1),
    };
    this.latest = records.findLast((record) => record.turn === this.#order.id && !isBareClaim(record)) ?? this.latest;
  }
}

/** Keeps only what a crash must not lose, so that even a turn with no session never repeats a `write`. */
export class UnstoredJournal extends TurnJournal {
  override async commit(record: TranscriptRecord): Promise<void> {
    if (!record.ending) await super.commit(record);
  }
}

/** Opens stored sessions, and keeps the recent ones that are being continued. */
export class SessionCache {
  readonly #store: Store;
  readonly #cache = new LRUCache<string, Transcript>({ maxSize: CACHE_SIZE, sizeCalculation: ({ size }) => size });

  constructor(store: Store) {
    this.#store = store;
  }

  create(order: TurnOrder, known?: Transcript, texts?: string[]): TurnJournal {
    const append: Append = (seq, text) => this.#store.append(order.agentId, order.sessionId, seq, [text]);
    return new TurnJournal(order, append, known, texts);
  }

  /** Its `latest` is this turn's last commit, however long ago a turn with this id made it. */
  async load(order: TurnOrder): Promise<TurnJournal> {
    const journal = await this.#read(order);
    const seq = order.isNamed && journal.transcript.namedTurns?.get(order.id);
    if (seq !== undefined && !journal.latest) {
      const [text] = (await this.#store.read(order.agentId, order.sessionId, seq, 1)).records;
      if (text === undefined) throw new SessionConflict(order);
      journal.latest = decodeRecord(text);
    }
    if (journal.latest) checkRepeat(order, journal.latest, journal.transcript.lastTurn === order.id);
    return journal;
  }

  /** The store always has the last word: a cached copy only saves reading and parsing what has not changed. */
  async #read(order: TurnOrder): Promise<TurnJournal> {
    const { agentId, sessionId } = order;
    const cached = this.#cache.get(cacheKey(order));
    if (cached) {
      const { records } = await this.#store.read(agentId, sessionId, cached.length - 1);
      if (records[0] === cached.tail) return this.create(order, cached, records.slice(1));
      this.#cache.delete(cacheKey(order));
    }
    let slice = await this.#store.read(agentId, sessionId, -1);
    const windowStart = (slice.from > 0 && decodeRecord(slice.records[0] as string).windowStart) || 0;
    if (windowStart < slice.from) slice = await this.#store.read(agentId, sessionId, windowStart);
    return this.create(order, { ...EMPTY, length: slice.from }, slice.records);
  }

  /** Most sessions have one turn, and caching those would only cost memory. */
  keep(order: TurnOrder, { transcript }: TurnJournal): void {
    if (transcript.length > 1) this.#cache.set(cacheKey(order), transcript);
  }
}

function cacheKey({ agentId, sessionId }: TurnOrder): string {
  return `${agentId}/${sessionId}`;
}
