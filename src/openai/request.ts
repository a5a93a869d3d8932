import type { AppendedMessage, ImagePart, MessageInput, TextPart, ToolCall } from '../index.js';
import { isObject } from '../protocol/options.js';

type Fields = Record<string, unknown>;

/** A Chat Completions conversation, as a turn takes it. */
export interface ChatMessages {
  /** Its system and developer messages. */
  instructions: string;
  history: AppendedMessage[];
  message: MessageInput;
}

/** What these ask for is not in a turn's outcome, so it would be paid for and lost. */
const UNSUPPORTED = ['tools', 'functions', 'logprobs', 'audio'];

/** The first field of a request's body that a turn cannot honour. */
export function unsupportedIn(body: Fields): string | undefined {
  const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));
  return UNSUPPORTED.find((name) => isSet(body[name])) ?? ((body.n ?? 1) === 1 ? undefined : 'n');
}

function toPart(part: Fields): TextPart | ImagePart {
  if (part?.type === 'text') {
    if (typeof part.text !== 'string') throw new Error(`the 'text' of a part must be a string`);
    return { type: 'text', text: part.text };
  }
  if (part?.type !== 'image_url') throw new Error('only text and image_url parts are supported');
  if (!isObject(part.image_url)) throw new Error(`an 'image_url' must be an object with a 'url'`);
  const { url, detail } = part.image_url as unknown as ImagePart;
  return detail ? { type: 'image', url, detail } : { type: 'image', url };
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

function toCall(call: Fields): ToolCall {
  const { name, arguments: text } = Object(call?.function);
  return { id: call?.id as string, name, arguments: text };
}

function toMessage(message: Fields): AppendedMessage {
  const { role, tool_calls: calls, tool_call_id: toolCallId } = message;
  if (role === 'user') return { role, content: contentOf(message) };
  if (role === 'tool') return { role, toolCallId: toolCallId as string, content: textOf(message) };
  if (role !== 'assistant') throw new Error(`a message's 'role' must be system, developer, user, assistant or tool`);
  const content = textOf({ content: message.content ?? message.refusal ?? '' });
  return Array.isArray(calls) && calls.length > 0 ? { role, content, toolCalls: calls.map(toCall) } : { role, content };
}

const instructs = ({ role }: Fields): boolean => role === 'system' || role === 'developer';

/** Throws a plain error, whose message is a clause that says what is wrong. The turn checks the details. */
export function readMessages(messages: unknown): ChatMessages {
  const all = Array.isArray(messages) && messages.every(isObject) ? messages : [];
  const spoken = all.filter((message) => !instructs(message));
  const last = spoken.pop();
  if (last?.role !== 'user') throw new Error(`its 'messages' must end with one from the user`);
  return {
    instructions: all.filter(instructs).map(textOf).join('\n\n'),
    history: spoken.map(toMessage),
    message: contentOf(last),
  };
}
