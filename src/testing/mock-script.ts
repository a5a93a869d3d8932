import { is, isObject, nested, optionChecker, required, rule } from '../protocol/options.js';
import type { MockRequest } from './mock-request.js';

export interface MockPacing {
  /** The wait before the first byte. */
  latencyMs?: number | undefined;
  /** The wait between one chunk and the next. */
  chunkDelayMs?: number | undefined;
}

export interface MockToolCall {
  name: string;
  /** Sent as JSON. Default: `{}`. */
  input?: unknown;
  /** Sent as it is, in place of `input`. */
  arguments?: string | undefined;
  /** Default: a new one for each request. */
  id?: string | undefined;
}

export interface MockCompletion extends MockPacing {
  /** An array is sent one chunk an item. */
  text?: string | string[] | undefined;
  reasoning?: string | string[] | undefined;
  toolCalls?: MockToolCall[] | undefined;
  /** As it goes on the wire. Default: `tool_calls` or `stop`. */
  finishReason?: string | undefined;
  /** `null` sends none. Default: a token for every four characters. */
  usage?: { inputTokens: number; outputTokens: number } | null | undefined;
  /** Leaves the reply unfinished: resets the socket, goes silent, or ends the response cleanly. */
  fault?: 'reset' | 'stall' | 'eof' | undefined;
}

export interface MockHttpError extends Pick<MockPacing, 'latencyMs'> {
  status: number;
  /** A string is sent as it is, and anything else as JSON. Default: an error in OpenAI's shape. */
  body?: unknown;
  headers?: Record<string, string> | undefined;
}

export interface MockPackets extends MockPacing {
  /** One write each. */
  raw: (string | Uint8Array)[];
  status?: number | undefined;
  headers?: Record<string, string> | undefined;
  /** Never ends the response. */
  keepOpen?: boolean | undefined;
}

/** An object is read once, when it is first used: return a new one to send something else. */
export type MockReply = string | MockCompletion | MockHttpError | MockPackets;

export type MockResponder = (request: MockRequest) => MockReply | Promise<MockReply>;

/** Replies that are used in order, the last one repeating, or a function that picks each. */
export type MockScript = MockReply[] | MockResponder;

const WHERE = 'A mock reply';
const chunks = rule('a string or an array of strings', (value) => [value].flat().every(is.string.test));
const status = is.integer(200, 599);
const tokens = required(is.integer(0));
const usage = nested(`${WHERE}'s usage`, { inputTokens: tokens, outputTokens: tokens });
export const pacingRules = { latencyMs: is.delay(0), chunkDelayMs: is.delay(0) };

const checkCompletion = optionChecker<MockCompletion>(WHERE, {
  ...pacingRules,
  text: chunks,
  reasoning: chunks,
  toolCalls: is.arrayOf(
    nested<MockToolCall>(`${WHERE}'s tool call`, {
      name: required(is.string),
      input: is.anything,
      arguments: is.string,
      id: is.string,
    }),
  ),
  finishReason: is.string,
  usage: rule('an object or null', (value) => value === null || usage.test(value)),
  fault: is.oneOf('reset', 'stall', 'eof'),
});

const checkHttpError = optionChecker<MockHttpError>(WHERE, {
  latencyMs: pacingRules.latencyMs,
  status: required(status),
  body: is.anything,
  headers: is.stringMap,
});

const checkPackets = optionChecker<MockPackets>(WHERE, {
  ...pacingRules,
  raw: required(
    is.arrayOf(rule('a string or a Uint8Array', (value) => typeof value === 'string' || value instanceof Uint8Array)),
  ),
  status,
  headers: is.stringMap,
  keepOpen: is.boolean,
});

const checked = new WeakSet<object>();

/** Throws `INVALID_OPTION` for a reply of no known shape. */
export function checkReply(reply: MockReply): Exclude<MockReply, string> {
  if (typeof reply === 'string') return { text: reply };
  if (checked.has(reply)) return reply;
  if (isObject(reply) && 'raw' in reply) checkPackets(reply);
  else if (isObject(reply) && 'status' in reply) checkHttpError(reply);
  else checkCompletion(reply);
  checked.add(reply);
  return reply;
}

export function responderOf(script: MockScript): MockResponder {
  if (typeof script === 'function') return script;
  const replies = script.map(checkReply);
  return ({ index }) => replies[Math.min(index, replies.length - 1)] as MockReply;
}
