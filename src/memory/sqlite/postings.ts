import type { Database, Statement } from 'better-sqlite3';
import type { Ranking } from '../search/ranking.js';
import { digestOf, termsOf } from '../search/terms.js';

export interface Namespace {
  key: number;
  salt: string;
  lastSeq: number;
}

/** How many of a term's memories are read, newest first. A term that has as many is common. */
const DEPTH = 64;
/** How many of a query's common terms, rarest first, are also looked for together. */
const JOINED_TERMS = 8;
/** Two of them each lead a search, since the rarest may be beside the point. */
const LEADS = 2;
/** Past about this many of a lead's memories, one that has every term is enough. */
const REACH = 1024;

interface Term {
  term: string;
  token: string;
  frequency: number;
}

interface Lead {
  query: string;
  /** Whether a search has come a long way down the lead's list when it gets to this memory. */
  isFar(key: number): boolean;
}

/** The key keeps a namespace's lists side by side. A token is letters and digits, so it is never query syntax. */
function tokenOf({ key, salt }: Namespace, term: string): string {
  return `${key}x${digestOf(salt, term)}`;
}

/** The full-text index. FTS5's own ranking is not used: it reads every match, and counts across namespaces. */
export class Postings {
  readonly #insert: Statement;
  readonly #delete: Statement;
  readonly #newest: Statement<[string], number>;
  readonly #olderThan: Statement<[string, bigint], number>;
  readonly #tokens: Statement<[number], string>;
  readonly #seq: Statement<[number], number>;

  constructor(db: Database) {
    this.#insert = db.prepare('INSERT INTO postings (rowid, tokens) VALUES (?, ?)');
    this.#delete = db.prepare('DELETE FROM postings WHERE rowid = ?');
    const column = <Params extends unknown[], Value>(sql: string) => db.prepare<Params, Value>(sql).pluck();
    this.#newest = column(`SELECT rowid FROM postings(?) ORDER BY rowid DESC LIMIT ${DEPTH}`);
    this.#olderThan = column(`SELECT rowid FROM postings(?) WHERE rowid < ? ORDER BY rowid DESC LIMIT ${DEPTH}`);
    this.#tokens = column('SELECT c0 FROM postings_content WHERE id = ?');
    this.#seq = column('SELECT seq FROM memories WHERE key = ?');
  }

  add(namespace: Namespace, key: number, text: string): void {
    const tokens = termsOf(text).map((term) => tokenOf(namespace, term));
    this.#insert.run(BigInt(key), tokens.join(' '));
  }

  delete(key: number): void {
    this.#delete.run(BigInt(key));
  }

  search(namespace: Namespace, terms: readonly string[], ranking: Ranking<number>): void {
    const present = terms
      .map((term) => this.#lookUp(namespace, term, ranking))
      .filter(({ frequency }) => frequency > 0)
      .sort((a, b) => a.frequency - b.frequency);
    const rare = present.filter(({ frequency }) => frequency < DEPTH);
    const common = present.slice(rare.length, rare.length + JOINED_TERMS);
    const anyRare = `(${rare.map(({ token }) => token).join(' OR ')})`;
    if (rare.length > 0) this.#narrow({ query: anyRare, isFar: () => false }, common, common, ranking);
    for (const [index, { token, frequency }] of common.slice(0, LEADS).entries()) {
      const isFar = (key: number) => frequency * this.#shareSince(namespace, key) > REACH;
      if (this.#narrow({ query: token, isFar }, common.slice(index + 1), common, ranking)) return;
    }
  }

  #lookUp(namespace: Namespace, term: string, ranking: Ranking<number>): Term {
    const token = tokenOf(namespace, term);
    const keys = this.#newest.all(token);
    // A common term's is estimated, by how far back its newest memories reach.
    const frequency = keys.length < DEPTH ? keys.length : DEPTH / this.#shareSince(namespace, keys.at(-1) as number);
    ranking.count(term, frequency);
    ranking.add([term], keys);
    return { term, token, frequency };
  }

  /** The share of the namespace's memories that are this one or newer. */
  #shareSince({ lastSeq }: Namespace, key: number): number {
    return (lastSeq - (this.#seq.get(key) as number) + 1) / lastSeq;
  }

  /**
   * Finds what meets `lead` and has common terms too, however old it is. Adding a term to a search that has few matches
   * would read all of that term's list, so each round's matches are checked directly. The next round goes on from the
   * oldest of them, with one more term. Returns whether anything has every term.
   */
  #narrow(
    { query, isFar }: Lead,
    additions: readonly Term[],
    common: readonly Term[],
    ranking: Ranking<number>,
  ): boolean {
    let condition = query;
    let oldest = Number.MAX_SAFE_INTEGER;
    let fullMatches = 0;
    for (const { token } of additions) {
      let matches = 0;
      for (const key of this.#olderThan.iterate(`${condition} AND ${token}`, BigInt(oldest))) {
        matches++;
        oldest = key;
        const tokens = this.#tokens.get(key) as string;
        const shared = common.filter((term) => tokens.includes(term.token));
        ranking.add(
          shared.map(({ term }) => term),
          [key],
        );
        if (!additions.every((term) => shared.includes(term))) continue;
        if (++fullMatches === ranking.breadth || isFar(key)) return true;
      }
      if (matches === 0) continue;
      if (matches < DEPTH || fullMatches >= ranking.limit || (fullMatches > 0 && isFar(oldest))) break;
      condition += ` AND ${token}`;
    }
    return fullMatches > 0;
  }
}
