import type {
  FunctionTool,
  ResponseCreateParamsStreaming,
  ResponseInputContent,
  ResponseInputItem,
  ResponseReasoningItem,
} from 'openai/resources/responses/responses';
import type { AssistantMessage, ImagePart, TextPart } from '../../protocol/message.js';
import { Feature } from '../dialect.js';
import { replyFormat } from '../schema.js';
import { type Toolset, toolsets, wireName } from '../toolset.js';
import { CallIds, type Draft } from '../wire.js';

export interface ResponsesExtras {
  /** Each encrypted item, with how many of the message's calls came before it. */
  reasoning: { item: ResponseReasoningItem; afterCalls: number }[];
  phase?: 'commentary' | 'final_answer' | undefined;
}

/** Here a tool is strict unless it says otherwise, which would make its optional fields required. */
export const responsesToolset = toolsets((tool): FunctionTool => ({ type: 'function', ...tool, strict: false }));

function contentPart(part: TextPart | ImagePart): ResponseInputContent {
  if (part.type === 'text') return { type: 'input_text', text: part.text };
  return { type: 'input_image', image_url: part.url, detail: part.detail ?? 'auto' };
}

function assistantItems(message: AssistantMessage, draft: Draft, toolset: Toolset, ids: CallIds): ResponseInputItem[] {
  const extras = draft.useExtras(message) as ResponsesExtras | undefined;
  const reasoningAfter = (calls: number) =>
    extras?.reasoning.filter(({ afterCalls }) => afterCalls === calls).map(({ item }) => item) ?? [];
  const items: ResponseInputItem[] = [];
  if (message.content !== '') {
    items.push(...reasoningAfter(0), { role: 'assistant', content: message.content, phase: extras?.phase });
  }
  for (const [position, call] of (message.toolCalls ?? []).entries()) {
    if (position > 0 || message.content === '') items.push(...reasoningAfter(position));
    const name = wireName(call.name);
    items.push({ type: 'function_call', call_id: ids.assign(call), name, arguments: toolset.wireArguments(call) });
  }
  return items;
}

function conversation(draft: Draft, toolset: Toolset): ResponseInputItem[] {
  const ids = new CallIds(draft);
  return draft.request.messages.flatMap((message): ResponseInputItem | ResponseInputItem[] => {
    if (message.role === 'assistant') return assistantItems(message, draft, toolset, ids);
    if (message.role === 'tool') {
      return { type: 'function_call_output', call_id: ids.of(message.toolCallId), output: message.content };
    }
    const { content } = message;
    return { role: 'user', content: typeof content === 'string' ? content : content.map(contentPart) };
  });
}

/** Nothing is stored on the server, so each request carries the whole conversation. The API has no `seed`. */
export function encodeResponses(draft: Draft): string {
  const { model, systemPrompt, tools, sampling } = draft.request;
  const { toolChoice } = sampling;
  if (sampling.stop?.length) throw new Error("the Responses API has no 'stop'. Leave it out.");
  const toolset = responsesToolset(tools);
  const schema = draft.useSchema();
  const fields: ResponseCreateParamsStreaming = {
    model,
    instructions: systemPrompt || undefined,
    input: conversation(draft, toolset),
    stream: true,
    store: false,
    include: draft.use(Feature.encryptedReasoning) ? ['reasoning.encrypted_content'] : undefined,
    temperature: sampling.temperature,
    top_p: sampling.topP,
    max_output_tokens: sampling.maxOutputTokens,
    text: schema && { format: { type: 'json_schema', ...replyFormat(schema) } },
  };
  if (toolChoice && tools.length > 0) {
    fields.tool_choice =
      typeof toolChoice === 'string' ? toolChoice : { type: 'function', name: wireName(toolChoice.name) };
  }
  return draft.body(fields, toolset);
}
