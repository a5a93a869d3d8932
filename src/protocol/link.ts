import type { MessagePort } from 'node:worker_threads';
import type { Endpoint } from './endpoint.js';
import type { ErrorData } from './errors.js';
import type { ToolCall } from './message.js';
import type { ToolResult } from './tool.js';
import type { ShardEvent, TurnOrder, TurnReport } from './turn.js';
import type { Price } from './usage.js';

/** The argument of a shard's one Piscina task. */
export interface ShardPorts {
  /** Batches of `ToShard` one way and of `FromShard` the other. */
  mail: MessagePort;
  /** `ShardControl`, over Comlink. */
  control: MessagePort;
}

export interface ShardControl {
  ping(): void;
  /** Called at the start, and again whenever the store thread is replaced. */
  connectStore(port: MessagePort): void;
}

export interface ProviderDefinition {
  name: string;
  model: string;
  endpoint: Endpoint;
  /** `true` where the supervisor holds a function that gives the key. */
  key: string | true | undefined;
  maxRetries: number;
  price: Price | undefined;
}

/** What turns share. It is sent to a shard once, and released when no turn there uses it. */
export type Definition =
  | { kind: 'prompt'; text: string | undefined }
  | { kind: 'provider'; provider: ProviderDefinition }
  /** `ToolDefinition[]`, as JSON. */
  | { kind: 'tools'; json: string };

/** The ids of a turn's definitions. */
export interface Uses {
  prompt: number;
  /** In the order they are tried. */
  providers: number[];
  tools: number;
}

/** What a turn was given, or left with the supervisor, before this start. */
export interface Carried {
  hasCrashed: boolean;
  steers: string[];
  /** The commits of an `unstored` turn. */
  records: string[];
  stopReason: ErrorData | undefined;
}

/** What a turn can ask of the supervisor, and the answer to each. */
export interface Questions {
  /** Runs a host tool. */
  tool: { ask: Pick<ToolCall, 'id' | 'name' | 'arguments'>; answer: ToolResult };
  /** Given how many steering messages the turn has taken: whether it may end. After a yes, no more are accepted. */
  seal: { ask: number; answer: boolean };
  /** Keeps a commit of an `unstored` turn. */
  hold: { ask: string; answer: undefined };
}

export type Topic = keyof Questions;

/** `turn` is a number that the link gives a turn for as long as it runs there. */
export type ToShard =
  | { type: 'define'; id: number; definition: Definition }
  | { type: 'release'; ids: number[] }
  | { type: 'start'; turn: number; order: TurnOrder; uses: Uses; carried: Carried | undefined }
  | { type: 'steer'; turn: number; text: string }
  | { type: 'stop'; turn: number; reason: ErrorData }
  | { type: 'answer'; id: number; value: unknown }
  | { type: 'refusal'; id: number; error: ErrorData };

export type FromShard =
  | { type: 'event'; turn: number; event: ShardEvent }
  | { type: 'ask'; turn: number; id: number; topic: Topic; value: unknown }
  /** Asks for the current key of a provider's definition. */
  | { type: 'ask-key'; provider: number; id: number }
  | { type: 'end'; turn: number; report: TurnReport };
