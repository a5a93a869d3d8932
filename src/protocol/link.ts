import type { MessagePort } from 'node:worker_threads';
import type { AttemptReport, Permit, PermitRequest } from './attempt.js';
import type { Endpoint } from './endpoint.js';
import type { ErrorData } from './errors.js';
import type { ToolCall } from './message.js';
import type { FailureKind, ModelReply, ModelRequest } from './model.js';
import type { Claim } from './record.js';
import type { ToolResult } from './tool.js';
import type { ShardEvent, TurnOrder, TurnReport } from './turn.js';
import type { Price, Usage } from './usage.js';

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
  /** Stands for the endpoint and key together, and shows neither. */
  account: string;
  /** Absent for a host's own model, which runs on the supervisor. */
  endpoint: Endpoint | undefined;
  /** `true` where the supervisor holds a function that gives the key. */
  key: string | true | undefined;
  maxRetries: number;
  price: Price | undefined;
  contextTokens: number | undefined;
  /** When its requests need a permit from the fleet's limits. */
  throttling: 'always' | 'after-push-back' | 'never';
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
  /** All that it is known to have used, committed or not. */
  usage: Usage | undefined;
}

export interface HostModelFailure {
  kind: FailureKind;
  error: ErrorData;
  retryAfterMs: number | undefined;
}

/** What a turn can ask of the supervisor, and the answer to each. */
export interface Questions {
  /** Runs a tool. The turn's usage so far comes along, so that a crash does not lose it. */
  tool: { ask: Pick<ToolCall, 'id' | 'name' | 'arguments'> & { turnUsage: Usage }; answer: ToolResult };
  /** Given how many steering messages the turn has taken: whether it may end. After a yes, no more are accepted. */
  seal: { ask: number; answer: boolean };
  /** Keeps a commit of an `unstored` turn. */
  hold: { ask: string; answer: undefined };
  /** For a turn that leaves a shared session open. The supervisor keeps the claim alive until the turn ends. */
  claim: { ask: undefined; answer: Claim };
  /** Waits, holding no slot, until no other replica has a live turn open in the session. The answer is its length. */
  vacancy: { ask: undefined; answer: number };
  /** Waits for the fleet's limits, and reserves from its budgets. An `attempt` report gives the permit back. */
  permit: { ask: PermitRequest; answer: Permit };
  /** Waits out a back-off, holding no slot. */
  pause: { ask: { provider: number; model: string; ms: number }; answer: undefined };
  /** Checks a reply against the turn's output schema. The answer is what is wrong with it, if anything. */
  output: { ask: string; answer: string | undefined };
  /** Calls a host's own model. Its text arrives meanwhile, as `delta` messages. */
  generate: { ask: { provider: number; request: ModelRequest }; answer: ModelReply | HostModelFailure };
}

export type Topic = keyof Questions;

/** `turn` is a number that the link gives a turn for as long as it runs there. */
export type ToShard =
  | { type: 'define'; id: number; definition: Definition }
  | { type: 'release'; ids: number[] }
  | { type: 'start'; turn: number; order: TurnOrder; uses: Uses; carried: Carried | undefined }
  | { type: 'steer'; turn: number; text: string }
  | { type: 'stop'; turn: number; reason: ErrorData }
  | { type: 'delta'; turn: number; kind: 'text' | 'reasoning'; text: string }
  /** Whether requests in this lane need a permit. */
  | { type: 'throttle'; lane: string; isOn: boolean }
  | { type: 'answer'; id: number; value: unknown }
  | { type: 'refusal'; id: number; error: ErrorData };

export type FromShard =
  | { type: 'event'; turn: number; event: ShardEvent }
  | { type: 'ask'; turn: number; id: number; topic: Topic; value: unknown }
  | { type: 'attempt'; turn: number; report: AttemptReport }
  /** Asks for the current key of a provider's definition. */
  | { type: 'ask-key'; provider: number; id: number }
  | { type: 'end'; turn: number; report: TurnReport };
