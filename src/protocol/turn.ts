import type { ErrorData } from './errors.js';
import type { Message, UserMessage } from './message.js';
import type { FinishReason, JsonSchema, Sampling } from './model.js';
import type { Usage } from './usage.js';

/** One model call that was answered. */
export interface Step {
  /** The name of the provider that answered. */
  provider: string;
  model: string;
  /** Requests made, counting the one that was answered. */
  attempts: number;
  /** When the answered request was made: milliseconds since the epoch, on `performance`'s clock. */
  startedAt: number;
  /** From then to its first output, and to its end. */
  firstTokenMs: number;
  durationMs: number;
  /** From then to each chunk of output, for a turn with `timeChunks`. */
  chunkTimesMs?: number[];
  usage: Usage;
}

/** What a turn has done so far. It is stored with each commit, so a turn that starts again goes on from it. */
export interface Progress {
  steps: Step[];
  /** Failed attempts count too. */
  usage: Usage;
  /** How many steering messages are in the conversation. */
  steers: number;
  /** How many replies have failed the output schema. */
  repairs?: number;
  /** How many more input tokens the server last counted than Rookery had guessed. */
  uncounted?: number | undefined;
}

export type Ending = { finishReason: FinishReason } | { error: ErrorData };

/** How a turn ended, as its shard reports it. */
export interface TurnReport {
  ending: Ending;
  reply: string;
  steps: Step[];
  usage: Usage;
  /** It had ended before it was sent this time, so its usage has been counted. */
  isReplay?: true;
}

/** `step` numbers a turn's model calls from 0. */
export type StepEvent =
  | { type: 'text'; step: number; text: string }
  | { type: 'reasoning'; step: number; text: string }
  | { type: 'tool-result'; step: number; toolCallId: string; name: string; output: string; isError: boolean }
  /** What came of this step, and of any later one, is void: the step is run again. */
  | { type: 'retry'; step: number; reason: string };

/** A tool's input crosses threads as text: cloning a deeply nested value overflows the stack. */
export type ShardEvent =
  StepEvent | { type: 'tool-call'; step: number; toolCallId: string; name: string; arguments: string };

/** Adds a delta to the one before it, if they are parts of one text. */
export function mergeDelta(last: { type: string } | undefined, event: { type: string }): boolean {
  if (!last || !isDelta(last) || !isDelta(event) || last.type !== event.type || last.step !== event.step) return false;
  last.text += event.text;
  return true;
}

export function isDelta(event: { type: string }): event is Extract<StepEvent, { text: string }> {
  return event.type === 'text' || event.type === 'reasoning';
}

/** All that a shard needs to run a turn, besides the definitions that turns share. */
export interface TurnOrder {
  id: string;
  agentId: string;
  sessionId: string;
  /** `new` is known to be empty, so need not be read. `unstored` never reaches the store. */
  session: 'new' | 'stored' | 'unstored';
  content: UserMessage['content'];
  /** Replaces the first provider's model. */
  model: string | undefined;
  sampling: Sampling | undefined;
  maxSteps: number;
  maxRepeats: number;
  /** Whether anyone reads the turn's events. */
  streamed: boolean;
  steerable: boolean;
  /** Goes before `content`. */
  history?: Message[];
  /** Goes after the system prompt. */
  instructions?: string;
  output?: { schema: JsonSchema; maxRepairs: number };
  /** The caller chose its id, so it may have run before. */
  isNamed?: true;
  /** Other replicas may write to its session. */
  isShared?: true;
  /** If it is open on another replica, it does not wait for that one. */
  takesOver?: true;
  /** Every request needs a permit. */
  budgeted?: true;
  timeChunks?: true;
  traced?: 'timings' | 'content';
}
