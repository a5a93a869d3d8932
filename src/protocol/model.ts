import type { Cancellation } from './cancellation.js';
import { type ErrorCode, type ErrorDetails, RookeryError } from './errors.js';
import type { AssistantMessage, Message } from './message.js';
import type { Usage } from './usage.js';

export type JsonSchema = Record<string, unknown>;

/** A tool as a model sees it. */
export interface ToolDeclaration {
  name: string;
  description: string;
  parameters: JsonSchema;
}

export type ToolChoice = 'auto' | 'none' | 'required' | { name: string };

/** Per-turn settings of a request. One that is not set is not sent. */
export interface Sampling {
  temperature?: number | undefined;
  topP?: number | undefined;
  maxOutputTokens?: number | undefined;
  seed?: number | undefined;
  stop?: string[] | undefined;
  toolChoice?: ToolChoice | undefined;
  /** Merged into the request's body, last. */
  extraBody?: Record<string, unknown> | undefined;
}

export interface ModelRequest {
  model: string;
  systemPrompt: string | undefined;
  /** Valid to send: every call has its result, and no assistant message is empty. The same array for each attempt at one call. */
  messages: readonly Message[];
  /** The same array for every turn that has these tools, so its identity can key a cache. */
  tools: readonly ToolDeclaration[];
  sampling: Sampling;
  /** Asks the server to hold the reply's text to this schema. */
  responseSchema?: JsonSchema | undefined;
}

/** Follows a request, and takes its reply as it streams. It never throws. */
export interface ReplySink {
  /** Asked after any wait for a connection. On a no, the request fails as `withdrawn`. */
  maySend(): boolean;
  /** From here on the server may have the request, and may charge for it. */
  sent(): void;
  text(delta: string): void;
  reasoning(delta: string): void;
  /** Output that is not text arrived, such as `size` more characters of a tool call. */
  progress(size: number): void;
}

export type FinishReason = 'stop' | 'length' | 'content-filter';

export interface ModelReply {
  message: AssistantMessage;
  /** `stop` also for a reply that calls tools. */
  finishReason: FinishReason;
  /** Absent when the server gave no count. */
  usage: Usage | undefined;
}

export interface Model {
  /**
   * Makes one attempt, and never retries. Resolves only with a whole reply. Rejects with a `ModelFailure`, or, at
   * once when cancelled, with the cancellation's reason.
   */
  generate(request: ModelRequest, sink: ReplySink, cancellation: Cancellation): Promise<ModelReply>;
}

/** What the retry layer should make of a failed attempt. */
export type FailureKind =
  /** The same request may work later: a reset, a stall, a 5xx. */
  | 'transient'
  /** The endpoint pushed back. */
  | 'rate-limit'
  /** The wire has learnt what this server refuses and will leave it out: try again at once. */
  | 'adapted'
  /** It was not sent, because its sink said no. */
  | 'withdrawn'
  /** The key was not accepted. */
  | 'auth'
  | 'quota'
  /** The conversation does not fit the model's window. */
  | 'overflow'
  /** The server will not take what is in the request, such as a message or an image. Nor, likely, would another. */
  | 'refused'
  /** The request's `maxOutputTokens` is more than this model allows. */
  | 'output-limit'
  /** This provider would fail again, whatever it was sent. */
  | 'permanent';

/** Whether a request that got this status may work if it is sent again. */
export function isPassingStatus(status: number): boolean {
  return status >= 500 ? status !== 501 && status !== 505 : [408, 409, 425, 498, 499].includes(status);
}

/** Whether this status blames the request itself. */
export function isRefusalStatus(status: number | undefined): boolean {
  return status === 400 || status === 415 || status === 422;
}

const CODES: Partial<Record<FailureKind, ErrorCode>> = { quota: 'QUOTA_EXHAUSTED', overflow: 'CONTEXT_OVERFLOW' };

export interface FailureDetails extends ErrorDetails {
  /** Overrides the code that the kind implies. */
  code?: ErrorCode;
  /** How long the server asked to be left alone. */
  retryAfterMs?: number | undefined;
  /** The model's window, where an overflow error names it. */
  contextTokens?: number | undefined;
}

export class ModelFailure extends RookeryError {
  readonly kind: FailureKind;
  readonly retryAfterMs: number | undefined;
  readonly contextTokens: number | undefined;

  constructor(kind: FailureKind, message: string, details: FailureDetails = {}) {
    super(details.code ?? CODES[kind] ?? 'PROVIDER_ERROR', message, details);
    this.kind = kind;
    this.retryAfterMs = details.retryAfterMs;
    this.contextTokens = details.contextTokens;
  }
}
