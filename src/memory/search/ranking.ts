import type { StoredMemory } from '../engine.js';
import { matcherOf } from './terms.js';

/** How many more memories are read than were asked for, since the index knows nothing of their length. */
const SPARE = 20;
/** As in BM25, for a term that occurs once. */
const LENGTH_PENALTY = 0.25;

/** What an index found for one query. Each `Ref` stands for a memory. All that it counts is in the namespaces searched. */
export class Ranking<Ref> {
  readonly #frequencies = new Map<string, number>();
  readonly #found = new Map<Ref, Set<string>>();
  /** How many memories were asked for. */
  readonly limit: number;
  /** How many memories are read, to choose the best of them. */
  readonly breadth: number;

  constructor(limit: number) {
    this.limit = limit;
    this.breadth = limit + SPARE;
  }

  /** Notes that about this many more memories have the term. */
  count(term: string, frequency: number): void {
    if (frequency > 0) this.#frequencies.set(term, (this.#frequencies.get(term) ?? 0) + frequency);
  }

  /** Notes memories, newest first, that have all of these terms. */
  add(terms: readonly string[], refs: readonly Ref[]): void {
    for (const ref of refs) {
      const known = this.#found.getOrInsertComputed(ref, () => new Set());
      for (const term of terms) known.add(term);
    }
  }

  /** The memories that are worth reading. */
  shortlist(): Ref[] {
    const weigh = this.#scale();
    return Array.from(this.#found, ([ref, terms]) => ({ ref, score: weigh(terms) }))
      .sort((a, b) => b.score - a.score)
      .slice(0, this.breadth)
      .map(({ ref }) => ref);
  }

  /** Scores each by its whole text. Of two that are equal, the newer comes first. */
  best(memories: readonly StoredMemory[]): StoredMemory[] {
    const weigh = this.#scale();
    const matchesIn = matcherOf([...this.#frequencies.keys()]);
    const read = memories.map((memory) => ({ memory, ...matchesIn(memory.text) }));
    const meanLength = read.reduce((sum, { length }) => sum + length, 0) / read.length;
    return read
      .map(({ memory, terms, length }) => {
        const stretch = 1 + LENGTH_PENALTY * Math.log2(1 + length / meanLength);
        return { memory, score: weigh(terms) / stretch };
      })
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score || b.memory.createdAt - a.memory.createdAt)
      .slice(0, this.limit)
      .map(({ memory }) => memory);
  }

  /** Inverse document frequency, against the commonest term in place of a total that nobody has to keep. */
  #scale(): (terms: Iterable<string>) => number {
    const total = 10 + 2 * Math.max(0, ...this.#frequencies.values());
    const weights = new Map(Array.from(this.#frequencies, ([term, count]) => [term, Math.log(total / count)]));
    return (terms) => {
      let sum = 0;
      for (const term of terms) sum += weights.get(term) ?? 0;
      return sum;
    };
  }
}
