import { randomUUID } from 'node:crypto';
import type { TurnOptions } from '../index.js';
import { toCompletion } from '../openai/completion.js';
import { readMessages, unsupportedIn } from '../openai/request.js';
import { messageOf } from '../protocol/errors.js';
import { invalidOption, is, isObject } from '../protocol/options.js';
import { readRows } from './input/read.js';
import { badInput, type Fields, type SourceRow } from './input/source.js';
import type { BatchOptions } from './options.js';
import { namesOtherModel, type RowRequest, type Task } from './task.js';

function toRequest({ url = '/v1/chat/completions', body }: Fields): RowRequest {
  if (!isObject(body)) throw new Error(`it has no 'body'. For any other kind of row, give a --prompt`);
  if (!String(url).endsWith('/chat/completions')) throw new Error(`only the url /v1/chat/completions is supported`);
  const {
    messages,
    model,
    n: _n,
    max_tokens,
    max_completion_tokens,
    stream: _,
    stream_options: __,
    ...extraBody
  } = body;
  const unsupported = unsupportedIn(body);
  if (unsupported) throw new Error(`'${unsupported}' is not supported`);
  const { instructions, history, message } = readMessages(messages);
  const maxOutputTokens = max_completion_tokens ?? max_tokens;
  if (!is.integer(1).test(maxOutputTokens ?? 1)) throw new Error('its limit on tokens must be a whole number from 1');
  if (model !== undefined && !is.text.test(model)) throw new Error(`its 'model' must be a name`);
  return {
    systemPrompt: instructions,
    history,
    message,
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
      if (!provider?.price || !namesOtherModel(request, options)) return;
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
