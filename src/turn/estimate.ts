import type { Message } from '../protocol/message.js';
import type { ModelRequest } from '../protocol/model.js';

/** How a tokenizer is modelled, for when no server has counted. */
export interface Tokenizer {
  bytesAToken: number;
  tokensAMessage: number;
  tokensAnImage: number;
  /** What a server's chat template adds. */
  tokensARequest: number;
}

/** English is about four UTF-8 bytes a token; code and other scripts are fewer. */
export const LIKELY: Tokenizer = { bytesAToken: 3.5, tokensAMessage: 4, tokensAnImage: 1500, tokensARequest: 0 };
/** No token is shorter than a byte. */
export const WORST: Tokenizer = { bytesAToken: 1, tokensAMessage: 32, tokensAnImage: 50_000, tokensARequest: 512 };

export function textTokens(text: string, { bytesAToken } = LIKELY): number {
  return Math.ceil(Buffer.byteLength(text) / bytesAToken);
}

const measured = new WeakMap<object, number>();

function jsonBytes(value: object): number {
  const bytes = measured.get(value) ?? Buffer.byteLength(JSON.stringify(value));
  measured.set(value, bytes);
  return bytes;
}

export function hasImages({ content }: Message): boolean {
  return typeof content !== 'string' && content.some(({ type }) => type === 'image');
}

export function messageTokens(message: Message, tokenizer = LIKELY): number {
  let tokens = tokenizer.tokensAMessage;
  if (typeof message.content === 'string') tokens += textTokens(message.content, tokenizer);
  else {
    for (const part of message.content) {
      tokens += part.type === 'text' ? textTokens(part.text, tokenizer) : tokenizer.tokensAnImage;
    }
  }
  if (message.role === 'assistant') {
    if (message.extras) tokens += Math.ceil(jsonBytes(message.extras) / tokenizer.bytesAToken);
    for (const call of message.toolCalls ?? []) {
      tokens += tokenizer.tokensAMessage + textTokens(call.name, tokenizer) + textTokens(call.arguments, tokenizer);
    }
  }
  return tokens;
}

export function conversationTokens(messages: readonly Message[], tokenizer = LIKELY): number {
  return messages.reduce((sum, message) => sum + messageTokens(message, tokenizer), 0);
}

export type Prompt = Pick<ModelRequest, 'systemPrompt' | 'messages' | 'tools'>;

export function requestTokens({ systemPrompt = '', messages, tools }: Prompt, tokenizer = LIKELY): number {
  const bytes = tools.length && jsonBytes(tools);
  const fixed =
    tokenizer.tokensARequest + Math.ceil(bytes / tokenizer.bytesAToken) + textTokens(systemPrompt, tokenizer);
  return fixed + conversationTokens(messages, tokenizer);
}
