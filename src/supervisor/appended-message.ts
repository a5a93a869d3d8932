import type { Message, ToolCall } from '../protocol/message.js';
import { invalidOption, is, nested, optionChecker, required } from '../protocol/options.js';
import { type MessageInput, toContent } from './content.js';

/** A message that the host puts in a conversation itself. */
export type AppendedMessage = Message | { role: 'user'; content: MessageInput };

const WHERE = 'A message';
const role = is.anything;
const CHECKS = {
  user: optionChecker<Message & { role: 'user' }>(WHERE, { role, content: required(is.anything) }),
  assistant: optionChecker<Message & { role: 'assistant' }>(WHERE, {
    role,
    content: required(is.string),
    toolCalls: is.arrayOf(
      nested<ToolCall>(WHERE, {
        id: required(is.text),
        name: required(is.text),
        arguments: required(is.string),
        providerId: is.string,
      }),
    ),
    extras: is.jsonObject,
  }),
  tool: optionChecker<Message & { role: 'tool' }>(WHERE, {
    role,
    toolCallId: required(is.text),
    content: required(is.string),
    isError: is.boolean,
  }),
};

/** Checks it and copies it. */
export function toMessage(message: AppendedMessage): Message {
  if (!Object.keys(CHECKS).includes(message?.role)) {
    throw invalidOption(WHERE, `it needs a 'role' of 'user', 'assistant' or 'tool'.`);
  }
  CHECKS[message.role](message);
  return message.role === 'user'
    ? { role: 'user', content: toContent(message.content) }
    : JSON.parse(JSON.stringify(message));
}
