import type { Usage } from '../protocol/usage.js';

export interface Stats {
  agents: number;
  activeTurns: number;
  /** Turns that have started, and hold no slot while they wait. */
  parkedTurns: number;
  /** Mail that waits in mailboxes. */
  queuedTurns: number;
  completedTurns: number;
  failedTurns: number;
  /** Of every turn that has ended. */
  usage: Usage;
  /** One for each shard that has started. */
  shards: { activeTurns: number }[];
  shardCrashes: number;
  storeRestarts: number;
}
