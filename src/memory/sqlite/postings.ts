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

interface Term {
  term: string;
  token: string;
  frequency: number;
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
  readonly #tokens: Statement<[number], string>;
  readonly #seq: Statement<[number], number>;

  constructor(db: Database) {
    this.#insert = db.prepare('INSERT INTO postings (rowid, tokens) VALUES (?, ?)');
    this.#delete = db.prepare('DELETE FROM postings WHERE rowid = ?');
    const column = <Param, Value>(sql: string) => db.prepare<[Param], Value>(sql).pluck();
    this.#newest = column(`SELECT rowid FROM postings(?) ORDER BY rowid DESC LIMIT ${DEPTH}`);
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
    if (rare.length > 0) this.#narrow(anyRare, common, common, ranking);
    for (const [index, { token }] of common.slice(0, LEADS).entries()) {
      if (this.#narrow(token, common.slice(index + 1), common, ranking)) return;
    }
  }

  #lookUp(namespace: Namespace, term: string, ranking: Ranking<number>): Term {
    const token = tokenOf(namespace, term);
    const keys = this.#newest.all(token);
    const frequency = keys.length < DEPTH ? keys.length : this.#estimate(namespace, keys.at(-1) as number);
    ranking.count(term, frequency);
    ranking.add([term], keys);
    return { term, token, frequency };
  }

  /** How many memories have a common term, going by how far back its newest reach. */
  #estimate({ lastSeq }: Namespace, oldestKey: number): number {
    return (DEPTH * lastSeq) / (lastSeq - (this.#seq.get(oldestKey) as number) + 1);
  }

  /**
   * Finds what meets `lead` and has common terms too, however old it is. Adding a term to a search that has few matches
   * would read all of that term's list, so each round's matches are checked directly, and that usually ends it.
   * Returns whether anything has every term.
   */
  #narrow(lead: string, additions: readonly Term[], common: readonly Term[], ranking: Ranking<number>): boolean {
    let condition = lead;
    for (const { token } of additions) {
      const keys = this.#newest.all(`${condition} AND ${token}`);
      if (keys.length === 0) continue;
      let hasFullMatch = false;
      for (const key of keys) {
        const tokens = this.#tokens.get(key) as string;
        const shared = common.filter((term) => tokens.includes(term.token));
        ranking.add(
          shared.map(({ term }) => term),
          [key],
        );
        hasFullMatch ||= additions.every((term) => shared.includes(term));
      }
      if (hasFullMatch || keys.length < DEPTH) return hasFullMatch;
      condition += ` AND ${token}`;
    }
    return false;
  }
}
