import type { AttemptReport } from '../protocol/attempt.js';
import type { Cancellation } from '../protocol/cancellation.js';
import type { ProviderDefinition, Questions, Topic } from '../protocol/link.js';
import type { Message } from '../protocol/message.js';
import type { Model } from '../protocol/model.js';
import type { TranscriptRecord } from '../protocol/record.js';
import type { ToolDefinition } from '../protocol/tool.js';
import type { Progress, ShardEvent, TurnOrder } from '../protocol/turn.js';

/** A provider, ready to be called. */
export interface ReadyProvider {
  provider: ProviderDefinition;
  model: Model;
}

export interface OfferedTools {
  list: readonly ToolDefinition[];
  byName: ReadonlyMap<string, ToolDefinition>;
}

/** A session as one turn sees it. */
export interface Journal {
  /** What the model is shown of the committed records. */
  readonly history: readonly Message[];
  /** This turn's latest commit, which a turn that starts again goes on from. */
  readonly latest: TranscriptRecord | undefined;
  /** Of the stored records that `history` comes from. */
  readonly size: number;
  /** `Progress.uncounted`, as the session last had it. */
  readonly uncounted: number | undefined;
  /** Resolves once the record is durable. Rejects with `SessionConflict` if another writer got there first. */
  commit(record: TranscriptRecord): Promise<void>;
}

/** All that the loop is handed. It knows nothing of threads, sockets or SQLite. */
export interface TurnContext {
  readonly order: TurnOrder;
  readonly systemPrompt: string | undefined;
  readonly providers: readonly ReadyProvider[];
  readonly tools: OfferedTools;
  readonly cancellation: Cancellation;
  /** Every steering message so far. It grows while the turn runs. */
  readonly steers: readonly string[];
  /** What the turn has done. The loop changes it in place. */
  progress: Progress;
  /** Never throws or waits. */
  emit(event: ShardEvent): void;
  /** Sends any text that `emit` is holding back. */
  flushText(): void;
  /** Whether an endpoint's lane is under a limit, so that a request in it needs a permit. */
  isThrottled(provider: ProviderDefinition, model: string): boolean;
  report(attempt: AttemptReport): void;
  /** Rejects at once when the turn is cancelled. */
  ask<T extends Topic>(topic: T, value: Questions[T]['ask']): Promise<Questions[T]['answer']>;
}
