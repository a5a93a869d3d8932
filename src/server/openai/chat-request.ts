import type { MessageInput, TurnOptions } from '../../index.js';
import { readMessages, unsupportedIn } from '../../openai/request.js';
import { messageOf } from '../../protocol/errors.js';
import { invalidOption, isObject } from '../../protocol/options.js';
import type { Exchange } from '../exchange.js';

export interface ChatRequest {
  agentId: string;
  message: MessageInput;
  options: TurnOptions;
  isStreamed: boolean;
  includesUsage: boolean;
}

function outputOf(format: unknown): TurnOptions['output'] {
  const { type = 'text', json_schema } = Object(format);
  if (type === 'text') return undefined;
  if (type === 'json_schema' && !isObject(json_schema))
    throw new Error(`its 'response_format' needs 'json_schema: { name, schema }'`);
  if (type === 'json_object' || type === 'json_schema') return json_schema?.schema ?? { type: 'object' };
  throw new Error(`the type of its 'response_format' must be text, json_object or json_schema`);
}

function toRequest(body: unknown, session: string | undefined, id: string | undefined): ChatRequest {
  if (!isObject(body) || typeof body.model !== 'string') throw new Error(`its 'model' must be the id of an agent`);
  const unsupported = unsupportedIn(body);
  if (unsupported)
    throw new Error(`'${unsupported}' is not supported: an agent has its own tools, and gives one text reply`);
  if (typeof (body.stream ?? false) !== 'boolean') throw new Error(`its 'stream' must be true or false`);
  // Clients encode the rest in different ways, so one name would be several sessions.
  if (/[^ -~]/.test(`${session}${id}`)) throw new Error('X-Rookery-Session and Idempotency-Key must be ASCII');
  const { instructions, history, message } = readMessages(body.messages);
  const stop = body.stop ?? undefined;
  const options = {
    id,
    instructions,
    // A client sends the whole conversation each time, so nothing is stored unless it asks for that.
    session: session ?? (id === undefined ? false : undefined),
    history: session === undefined ? history : undefined,
    temperature: body.temperature ?? undefined,
    topP: body.top_p ?? undefined,
    seed: body.seed ?? undefined,
    maxOutputTokens: body.max_completion_tokens ?? body.max_tokens ?? undefined,
    stop: typeof stop === 'string' ? [stop] : stop,
    output: outputOf(body.response_format),
  } as TurnOptions;
  const includesUsage = Object(body.stream_options).include_usage === true;
  return { agentId: body.model, message, options, isStreamed: body.stream === true, includesUsage };
}

/** Fields that only tune a model, and that a turn lacks, are ignored. No field reaches the provider as it came. */
export async function readChatRequest({ request, readBody }: Exchange): Promise<ChatRequest> {
  const text = await readBody();
  try {
    return toRequest(JSON.parse(text), request.header('x-rookery-session'), request.header('idempotency-key'));
  } catch (thrown) {
    throw invalidOption('The request', `${messageOf(thrown)}.`);
  }
}
