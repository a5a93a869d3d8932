import { Queue, type Queued } from '../protocol/linked-queue.js';

interface Waiting extends Queued<Waiting> {
  readonly name: string;
}

/** One agent's due jobs. */
interface Line extends Queued<Line> {
  readonly agent: string;
  readonly waiting: Queue<Waiting>;
  running: number;
}

/** Due jobs take turns by agent for a bounded number of slots. No agent gets over half, so a stuck one stops no other. */
export class Backlog {
  readonly #run: (name: string) => Promise<void>;
  readonly #share: number;
  readonly #lines = new Map<string, Line>();
  /** The lines that could start a job. */
  readonly #ready = new Queue<Line>();
  #freeSlots: number;

  /** `run` must not reject. */
  constructor(slots: number, run: (name: string) => Promise<void>) {
    this.#run = run;
    this.#share = Math.ceil(slots / 2);
    this.#freeSlots = slots;
  }

  add(agent: string, name: string): void {
    const line = this.#lines.get(agent) ?? {
      agent,
      waiting: new Queue<Waiting>(),
      running: 0,
      previous: undefined,
      next: undefined,
    };
    this.#lines.set(agent, line);
    line.waiting.push({ name, previous: undefined, next: undefined });
    this.#offer(line);
    this.#fill();
  }

  /** Starts no more. */
  close(): void {
    this.#freeSlots = -Infinity;
  }

  #offer(line: Line): void {
    if (line.waiting.first && line.running < this.#share && !this.#ready.has(line)) this.#ready.push(line);
  }

  #fill(): void {
    while (this.#freeSlots > 0 && this.#ready.first) void this.#start(this.#ready.shift() as Line);
  }

  async #start(line: Line): Promise<void> {
    const { name } = line.waiting.shift() as Waiting;
    this.#freeSlots--;
    line.running++;
    this.#offer(line);
    await this.#run(name);
    this.#freeSlots++;
    if (--line.running === 0 && !line.waiting.first) this.#lines.delete(line.agent);
    this.#offer(line);
    this.#fill();
  }
}
