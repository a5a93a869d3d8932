import type { Message, Usage } from '../index.js';
import { conversationTokens, textTokens } from '../turn/estimate.js';
import type { BatchOptions } from './options.js';
import type { RowRequest } from './task.js';

/** What a reply is taken to be, when nothing limits it. */
const ASSUMED_OUTPUT_TOKENS = 200;

/** What one request for a row would use, from the length of its text. */
export function likelyUsage(
  { systemPrompt = '', history = [], message, options }: RowRequest,
  { maxOutputTokens = ASSUMED_OUTPUT_TOKENS }: Pick<BatchOptions, 'maxOutputTokens'>,
): Usage {
  const messages = [...history, { role: 'user', content: message }] as Message[];
  return {
    inputTokens: textTokens(systemPrompt) + conversationTokens(messages),
    outputTokens: options?.maxOutputTokens ?? maxOutputTokens,
  };
}
