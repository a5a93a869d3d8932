import type { Job } from './job.js';
import { ShardSlot, type SlotOwner } from './shard-slot.js';

const CHECK_MS = 250;

/** Runs the suspects of a second crash away from other turns, a group at a time. It has a thread only meanwhile. */
export class Quarantine {
  readonly slot: ShardSlot;
  readonly #groups: Set<Job>[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(owner: SlotOwner) {
    this.slot = new ShardSlot(owner);
  }

  get waiting(): Job[] {
    return this.#groups.flatMap((group) => [...group]);
  }

  /** They run in two halves, so that each further crash clears half of what is left. */
  add(suspects: Job[]): void {
    const half = Math.ceil(suspects.length / 2);
    for (const jobs of [suspects.slice(0, half), suspects.slice(half)]) {
      const group = new Set(jobs);
      // One that is stopped only has its end to commit, which need not wait.
      for (const job of jobs)
        job.placement = { steer() {}, delta() {}, stop: () => group.delete(job) && this.#run(job) };
      this.#groups.push(group);
    }
    this.advance();
  }

  /** Starts the next group once the running one has ended, or only waits, as it may do for a turn in a later group. */
  readonly advance = (): void => {
    clearTimeout(this.#timer);
    while (this.#groups.length > 0 && (this.slot.link?.jobs().every(({ isParked }) => isParked) ?? true)) {
      for (const job of this.#groups.shift() ?? []) this.#run(job);
    }
    if (this.#groups.length > 0) this.#timer = setTimeout(this.advance, CHECK_MS).unref();
    else if (!this.slot.link?.load) void this.slot.close();
  };

  #run(job: Job): void {
    const link = this.slot.open();
    link.onIdle = this.advance;
    link.run(job, job.order());
  }
}
