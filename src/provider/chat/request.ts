import type {
  ChatCompletionAssistantMessageParam,
  ChatCompletionContentPart,
  ChatCompletionCreateParamsStreaming,
  ChatCompletionMessageParam,
  ChatCompletionTool,
} from 'openai/resources/chat/completions';
import type { AssistantMessage, ImagePart, TextPart } from '../../protocol/message.js';
import { Feature } from '../dialect.js';
import type { Loose } from '../json.js';
import { replyFormat } from '../schema.js';
import { type Toolset, toolsets, wireName } from '../toolset.js';
import { CallIds, type Draft } from '../wire.js';

/** Fields of an assistant message, and of each of its calls, that go back as they came. */
export interface ChatExtras {
  message?: Loose | undefined;
  calls?: (Loose | null)[] | undefined;
}

export const chatToolset = toolsets((tool): ChatCompletionTool => ({ type: 'function', function: tool }));

function contentPart(part: TextPart | ImagePart): ChatCompletionContentPart {
  if (part.type === 'text') return { type: 'text', text: part.text };
  return { type: 'image_url', image_url: { url: part.url, detail: part.detail } };
}

function assistantMessage(
  message: AssistantMessage,
  draft: Draft,
  toolset: Toolset,
  ids: CallIds,
): ChatCompletionAssistantMessageParam {
  const extras = draft.useExtras(message) as ChatExtras | undefined;
  const calls = message.toolCalls?.map((call, position) => ({
    id: ids.assign(call),
    type: 'function' as const,
    function: { name: wireName(call.name), arguments: toolset.wireArguments(call) },
    ...extras?.calls?.[position],
  }));
  return {
    role: 'assistant',
    content: message.content,
    tool_calls: calls?.length ? calls : undefined,
    ...extras?.message,
  };
}

function conversation(draft: Draft, toolset: Toolset): ChatCompletionMessageParam[] {
  const { systemPrompt, messages } = draft.request;
  const ids = new CallIds(draft);
  const sent: ChatCompletionMessageParam[] = systemPrompt ? [{ role: 'system', content: systemPrompt }] : [];
  for (const message of messages) {
    if (message.role === 'assistant') sent.push(assistantMessage(message, draft, toolset, ids));
    else if (message.role === 'tool') {
      sent.push({ role: 'tool', tool_call_id: ids.of(message.toolCallId), content: message.content });
    } else {
      const { content } = message;
      sent.push({ role: 'user', content: typeof content === 'string' ? content : content.map(contentPart) });
    }
  }
  return sent;
}

/** A field that is `undefined` is not sent. */
export function encodeChat(draft: Draft): string {
  const { model, tools, sampling } = draft.request;
  const { maxOutputTokens, toolChoice } = sampling;
  const toolset = chatToolset(tools);
  const schema = draft.useSchema();
  const fields: ChatCompletionCreateParamsStreaming = {
    model,
    messages: conversation(draft, toolset),
    stream: true,
    stream_options: draft.use(Feature.streamOptions) ? { include_usage: true } : undefined,
    temperature: sampling.temperature,
    top_p: sampling.topP,
    seed: sampling.seed,
    stop: sampling.stop?.length ? sampling.stop : undefined,
    response_format: schema && { type: 'json_schema', json_schema: replyFormat(schema) },
  };
  if (maxOutputTokens !== undefined) {
    fields[draft.use(Feature.maxTokens) ? 'max_tokens' : 'max_completion_tokens'] = maxOutputTokens;
  }
  if (toolChoice && tools.length > 0) {
    fields.tool_choice =
      typeof toolChoice === 'string' ? toolChoice : { type: 'function', function: { name: wireName(toolChoice.name) } };
  }
  return draft.body(fields, toolset);
}
