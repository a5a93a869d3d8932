import { AsyncResource } from 'node:async_hooks';
import type { TurnOrder } from '../../protocol/turn.js';
import type { OpenWorkspace } from '../workspace/open.js';
import type { Job } from './job.js';
import { Quarantine } from './quarantine.js';
import { ShardLink } from './shard-link.js';
import { ShardSlot, type SlotOwner, workerCrashed } from './shard-slot.js';
import { ShardThread, type Supervision } from './shard-thread.js';

/** How many more turns than the least loaded shard another may have, before that outweighs a warm cache or thread. */
const SLACK = 16;
/** Enough to halve a million suspects down to one. */
const MAX_CRASHES = 24;

/** Places turns on shards, and finds the turn to blame when shards keep dying. */
export class ShardPool implements SlotOwner {
  readonly #workspace: Promise<OpenWorkspace>;
  readonly #supervision: Supervision;
  readonly #onCrash: (reason: string, turns: number) => void;
  readonly #slots: ShardSlot[];
  readonly #quarantine = new Quarantine(this);
  /** A shard that starts on demand must not keep the async context of the turn that happened to need it. */
  readonly #context = new AsyncResource('RookeryShards');
  readonly #throttledLanes = new Set<string>();

  constructor(
    workers: number,
    workspace: Promise<OpenWorkspace>,
    supervision: Supervision,
    onCrash: (reason: string, turns: number) => void,
  ) {
    this.#workspace = workspace;
    this.#supervision = supervision;
    this.#onCrash = onCrash;
    this.#slots = Array.from({ length: workers }, () => new ShardSlot(this));
  }

  /** The number of turns on each shard that has started. */
  get loads(): number[] {
    return this.#links.map(({ load }) => load);
  }

  /** Starts the first shard, while the workspace may still be opening. The others start when it gets busy. */
  async start(): Promise<void> {
    const { thread } = (this.#slots[0] as ShardSlot).open();
    await thread.started;
    if (!thread.isServing) throw workerCrashed('A worker thread cannot start', await thread.ended);
  }

  run(job: Job): void {
    const order = job.order();
    this.#place(order).open().run(job, order);
  }

  /** Tells every shard, present and future, whether requests in a lane need a permit. */
  throttle(lane: string, isOn: boolean): void {
    this.#throttledLanes[isOn ? 'add' : 'delete'](lane);
    for (const link of this.#links) link.throttle(lane, isOn);
  }

  jobs(): Job[] {
    return this.#links.flatMap((link) => link.jobs()).concat(this.#quarantine.waiting);
  }

  /** When the oldest running turn started. */
  oldestStart(): number {
    return this.jobs().reduce((oldest, job) => Math.min(oldest, job.startedAt), Infinity);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#slots, this.#quarantine.slot].map((slot) => slot.close()));
  }

  startShard(delayMs: number): ShardLink {
    const link = this.#context.runInAsyncScope(
      () => new ShardLink(new ShardThread(this.#workspace, this.#supervision, delayMs)),
    );
    for (const lane of this.#throttledLanes) link.throttle(lane, true);
    return link;
  }

  crashed(slot: ShardSlot, suspects: Job[], reason: string): void {
    const crash = workerCrashed('The worker running this turn crashed', reason);
    const again: Job[] = [];
    for (const job of suspects) {
      job.noteCrash(crash);
      // Back to the same slot, so that a turn which will crash again does not take a second shard with it.
      if (job.crashes === 1) slot.open().run(job, job.order());
      else if (job.stopReason) job.fail(job.stopReason);
      else if (suspects.length > 1 && job.crashes < MAX_CRASHES) again.push(job);
      else job.fail(workerCrashed('This turn crashed its worker even when it ran alone', reason));
    }
    this.#quarantine.add(again);
    this.#onCrash(reason, suspects.length);
  }

  /** No turn is to blame for a thread that cannot start. If another shard serves, they run there. */
  cannotStart(jobs: Job[], reason: string): void {
    const serving = this.#slots.find(({ link }) => link?.thread.isServing)?.link;
    for (const job of jobs) {
      if (serving) serving.run(job, job.order());
      else job.fail(workerCrashed('A worker thread cannot start', reason));
    }
    this.#quarantine.advance();
    this.#onCrash(reason, 0);
  }

  get #links(): ShardLink[] {
    return [...this.#slots, this.#quarantine.slot].flatMap(({ link }) => link ?? []);
  }

  /** A session's home is a hash of its id, so its turns find it in the same shard's cache with nothing remembered. */
  #place({ session, agentId, sessionId }: TurnOrder): ShardSlot {
    const slots = this.#slots;
    const lightest = slots.reduce((best, slot) => (weight(slot) < weight(best) ? slot : best));
    if (session !== 'stored') return lightest;
    const home = slots[hash(sessionId, hash(agentId, 0)) % slots.length] as ShardSlot;
    return weight(home) < weight(lightest) + SLACK ? home : lightest;
  }
}

function weight({ link }: ShardSlot): number {
  return (link?.load ?? 0) + (link?.thread.isServing ? 0 : SLACK);
}

function hash(text: string, seed: number): number {
  let value = seed;
  for (let at = 0; at < text.length; at++) value = Math.imul(value ^ text.charCodeAt(at), 0x01000193);
  return value >>> 8;
}
