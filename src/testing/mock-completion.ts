import type { MockBody } from './mock-request.js';
import type { MockCompletion, MockToolCall } from './mock-script.js';

/** What one request adds to a reply. */
export interface Exchange {
  body: MockBody;
  bodyBytes: number;
  /** Makes this response's ids unlike any other's. */
  serial: string;
}

/** What every response with one reply has in common. Its frames lack their head: the id, time and model. */
interface Prepared {
  textTails: string[];
  calls: { call: MockToolCall; args: string; argsTail: string }[];
  finishReason: string;
  finishTail: string;
  outputTokens: number;
}

const DONE = 'data: [DONE]\n\n';
const ROLE_TAIL = deltaTail({ role: 'assistant', content: '', refusal: null });
const preparedReplies = new WeakMap<MockCompletion, Prepared>();

function deltaTail(delta: object, finishReason: string | null = null): string {
  return `"choices":${JSON.stringify([{ index: 0, delta, logprobs: null, finish_reason: finishReason }])}}\n\n`;
}

const chunksOf = (text: string | string[] = []): string[] => [text].flat();
const tokensIn = (size: number): number => Math.ceil(size / 4);

function prepare(reply: MockCompletion): Prepared {
  const known = preparedReplies.get(reply);
  if (known) return known;
  const reasoning = chunksOf(reply.reasoning);
  const text = chunksOf(reply.text);
  const calls = (reply.toolCalls ?? []).map((call, index) => {
    const args = call.arguments ?? JSON.stringify(call.input ?? {});
    return { call, args, argsTail: deltaTail({ tool_calls: [{ index, function: { arguments: args } }] }) };
  });
  const finishReason = reply.finishReason ?? (calls.length > 0 ? 'tool_calls' : 'stop');
  const output = [...reasoning, ...text, ...calls.map(({ call, args }) => call.name + args)];
  const prepared = {
    textTails: [
      ...reasoning.map((chunk) => deltaTail({ reasoning_content: chunk })),
      ...text.map((chunk) => deltaTail({ content: chunk })),
    ],
    calls,
    finishReason,
    finishTail: deltaTail({}, finishReason),
    outputTokens: output.reduce((sum, chunk) => sum + tokensIn(chunk.length), 0),
  };
  preparedReplies.set(reply, prepared);
  return prepared;
}

function usageOf(reply: MockCompletion, { bodyBytes }: Exchange): object | undefined {
  if (reply.usage === null) return undefined;
  const input = reply.usage?.inputTokens ?? tokensIn(bodyBytes);
  const output = reply.usage?.outputTokens ?? prepare(reply).outputTokens;
  return { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
}

function envelope(object: string, { body, serial }: Exchange): object {
  return { id: `chatcmpl-${serial}`, object, created: Math.floor(Date.now() / 1000), model: body.model ?? 'mock' };
}

function wireCall({ id, name }: MockToolCall, args: string, index: number, { serial }: Exchange): object {
  return { id: id ?? `call_${serial}_${index}`, type: 'function', function: { name, arguments: args } };
}

/** A streamed reply. Each frame is made as it is sent, so that a slow stream holds no copy of its own. */
export class Frames {
  readonly #head: string;
  readonly #tails: string[];
  readonly #closing: string = '';

  constructor(reply: MockCompletion, exchange: Exchange) {
    const { textTails, calls, finishTail } = prepare(reply);
    const callTails = calls.flatMap(({ call, argsTail }, index) => [
      deltaTail({ tool_calls: [{ index, ...wireCall(call, '', index, exchange) }] }),
      argsTail,
    ]);
    this.#head = `data: ${JSON.stringify(envelope('chat.completion.chunk', exchange)).slice(0, -1)},`;
    this.#tails = calls.length > 0 ? [...textTails, ...callTails] : textTails;
    if (reply.fault) return;
    const usage = exchange.body.stream_options?.include_usage && usageOf(reply, exchange);
    const usageFrame = usage ? `${this.#head}"choices":[],"usage":${JSON.stringify(usage)}}\n\n` : '';
    this.#closing = this.#head + finishTail + usageFrame + DONE;
  }

  /** The number of packets. The role goes with the first chunk, and the closing frames with the last. */
  get length(): number {
    return Math.max(this.#tails.length, 1);
  }

  at(index: number): string {
    return this.#join(this.#tails.slice(index, index + 1), index === 0, index === this.length - 1);
  }

  all(): string {
    return this.#join(this.#tails, true, true);
  }

  #join(tails: string[], isFirst: boolean, isLast: boolean): string {
    const head = this.#head;
    const chunks = tails.length > 0 ? head + tails.join(head) : '';
    return (isFirst ? head + ROLE_TAIL : '') + chunks + (isLast ? this.#closing : '');
  }
}

/** A reply that is not streamed. A fault cuts it off half way. */
export function completionJson(reply: MockCompletion, exchange: Exchange): string {
  const { calls, finishReason } = prepare(reply);
  const toolCalls = calls.map(({ call, args }, index) => wireCall(call, args, index, exchange));
  const message = {
    role: 'assistant',
    content: reply.text === undefined ? null : chunksOf(reply.text).join(''),
    reasoning_content: chunksOf(reply.reasoning).join('') || undefined,
    tool_calls: toolCalls.length > 0 ? toolCalls : undefined,
    refusal: null,
  };
  const json = JSON.stringify({
    ...envelope('chat.completion', exchange),
    choices: [{ index: 0, message, logprobs: null, finish_reason: finishReason }],
    usage: usageOf(reply, exchange),
  });
  return reply.fault ? json.slice(0, json.length / 2) : json;
}
