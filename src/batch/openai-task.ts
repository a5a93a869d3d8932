import { randomUUID } from 'node:crypto';
import type { AppendedMessage, ImagePart, MessageInput, Outcome, TextPart, TurnOptions } from '../index.js';
import { messageOf } from '../protocol/errors.js';
import { invalidOption, is, isObject } from '../protocol/options.js';
import { readRows } from './input/read.js';
import { badInput, type Fields, type SourceRow } from './input/source.js';
import type { BatchOptions } from './options.js';
import { namesOtherModel, type RowRequest, type Task } from './task.js';

/** What these ask for is not in a turn's outcome, so it would be paid for and lost. */
const UNSUPPORTED = ['tools', 'functions', 'logprobs', 'audio'];

function toPart(part: Fields): TextPart | ImagePart {
  if (part?.type === 'text') return { type: 'text', text: part.text as string };
  if (part?.type === 'image_url') return { ...(part.image_url as ImagePart), type: 'image' };
  throw new Error('only text and image_url parts are supported');
}

function contentOf({ content }: Fields): MessageInput {
  if (typeof content === 'string') return content;
  if (Array.isArray(content)) return content.map(toPart);
  throw new Error(`each message needs a 'content'`);
}

function textOf(message: Fields): string {
  const content = contentOf(message);
  return typeof content === 'string' ? content : content.map((part) => ('text' in part ? part.text : '')).join('');
}

function toMessage(message: Fields): AppendedMessage {
  if (message.role === 'user') return { role: 'user', content: contentOf(message) };
  if (message.role === 'assistant') return { role: 'assistant', content: textOf(message) };
  throw new Error('after the system prompt, only user and assistant messages are supported');
}

function toRequest({ url = '/v1/chat/completions', body }: Fields): RowRequest {
  if (!isObject(body)) throw new Error(`it has no 'body'. For any other kind of row, give a --prompt`);
  if (!String(url).endsWith('/chat/completions')) throw new Error(`only the url /v1/chat/completions is supported`);
  const { messages, model, n, max_tokens, max_completion_tokens, stream: _, stream_options: __, ...extraBody } = body;
  const unsupported = UNSUPPORTED.find((name) => body[name]) ?? (Number(n) > 1 ? 'n' : undefined);
  if (unsupported) throw new Error(`'${unsupported}' is not supported`);
  if (!Array.isArray(messages) || !messages.every(isObject) || messages.at(-1)?.role !== 'user') {
    throw new Error(`its 'messages' must end with one from the user`);
  }
  const start = messages.findIndex(({ role }) => role !== 'system' && role !== 'developer');
  const maxOutputTokens = max_completion_tokens ?? max_tokens;
  if (!is.integer(1).test(maxOutputTokens ?? 1)) throw new Error('its limit on tokens must be a whole number from 1');
  if (model !== undefined && !is.text.test(model)) throw new Error(`its 'model' must be a name`);
  return {
    systemPrompt: messages.slice(0, start).map(textOf).join('\n\n'),
    history: messages.slice(start, -1).map(toMessage),
    message: contentOf(messages.at(-1) as Fields),
    options: { model, extraBody, ...(maxOutputTokens ? { maxOutputTokens } : {}) } as TurnOptions,
  };
}

function checkedRequest({ fields, place }: SourceRow): RowRequest {
  try {
    return toRequest(fields);
  } catch (thrown) {
    throw badInput(`Row ${place} cannot be run as a request in OpenAI's Batch format: ${messageOf(thrown)}.`);
  }
}

/** The model that the first line of a file names, if it names one. */
export async function firstModelIn(input: string, encoding: string | undefined): Promise<string | undefined> {
  for await (const [row] of readRows(input, { wanted: [], encoding, onHeader() {}, onNotice() {} })) {
    if (row) return checkedRequest(row).options?.model;
  }
}

function toCompletion({ reply, model, finishReason, usage }: Outcome): object {
  return {
    id: `chatcmpl-${randomUUID()}`,
    object: 'chat.completion',
    created: Math.floor(Date.now() / 1000),
    model,
    choices: [
      { index: 0, message: { role: 'assistant', content: reply }, finish_reason: finishReason.replace('-', '_') },
    ],
    usage: {
      prompt_tokens: usage.inputTokens,
      completion_tokens: usage.outputTokens,
      total_tokens: usage.inputTokens + usage.outputTokens,
    },
  };
}

function toLine(id: string, response: object | null, error: object | null): string {
  return JSON.stringify({ id: `batch_req_${randomUUID()}`, custom_id: id, response, error });
}

/** Rows in OpenAI's Batch format, answered in that format. */
export function openAiTask(options: BatchOptions): Task {
  const { systemPrompt, schema, idColumn, out, provider, maxCostUsd } = options;
  if ((systemPrompt ?? schema ?? idColumn) !== undefined || !/\.(jsonl|ndjson)$/i.test(out)) {
    throw invalidOption(
      'The batch',
      `give a --prompt. Only OpenAI's Batch format needs none: it is answered in .jsonl, and takes no system prompt, schema or id column.`,
    );
  }
  let { onNotice } = options;
  return {
    columns: [],
    idColumn: 'custom_id',
    check(row) {
      const request = checkedRequest(row);
      if (!provider.price || !namesOtherModel(request, provider)) return;
      const problem = `Row ${row.place} names the model '${request.options?.model}', and the price is for '${provider.model}'`;
      if (maxCostUsd !== undefined) throw badInput(`${problem}. With --max-cost, give each model a job of its own.`);
      onNotice?.(`${problem}. The cost leaves out such rows.`);
      onNotice = undefined;
    },
    request: toRequest,
    answered: (id, outcome) =>
      toLine(id, { status_code: 200, request_id: randomUUID(), body: toCompletion(outcome) }, null),
    failed: (id, { code, message }) => toLine(id, null, { code, message }),
    line: (_id, _input, result) => result,
  };
}
