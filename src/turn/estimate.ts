import type { Message } from '../protocol/message.js';
import type { ModelRequest, ToolDeclaration } from '../protocol/model.js';

/** English is about four UTF-8 bytes a token; code and other scripts are fewer. */
const BYTES_A_TOKEN = 3.5;
const TOKENS_A_MESSAGE = 4;
const TOKENS_AN_IMAGE = 1500;

export function textTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_A_TOKEN);
}

export function messageTokens(message: Message): number {
  let tokens = TOKENS_A_MESSAGE;
  if (typeof message.content === 'string') tokens += textTokens(message.content);
  else for (const part of message.content) tokens += part.type === 'text' ? textTokens(part.text) : TOKENS_AN_IMAGE;
  if (message.role === 'assistant') {
    for (const call of message.toolCalls ?? []) tokens += TOKENS_A_MESSAGE + textTokens(call.name + call.arguments);
  }
  return tokens;
}

const toolTokens = new WeakMap<readonly ToolDeclaration[], number>();

/** A guess at a request's input tokens, for when no server has counted them. */
export function requestTokens({ systemPrompt = '', messages, tools }: ModelRequest): number {
  let tokens = toolTokens.get(tools);
  if (tokens === undefined) {
    tokens = tools.length && textTokens(JSON.stringify(tools));
    toolTokens.set(tools, tokens);
  }
  return messages.reduce((sum, message) => sum + messageTokens(message), tokens + textTokens(systemPrompt));
}
