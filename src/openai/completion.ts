import { randomUUID } from 'node:crypto';
import type { FinishReason, Outcome, Usage } from '../index.js';

/** What a completion, and each chunk of a streamed one, starts with. */
export function headOf(object: 'chat.completion' | 'chat.completion.chunk', model: string) {
  return { id: `chatcmpl-${randomUUID()}`, object, created: Math.floor(Date.now() / 1000), model };
}

export function toFinishReason(reason: FinishReason): string {
  return reason.replace('-', '_');
}

export function toUsage({ inputTokens, outputTokens }: Usage): object {
  return { prompt_tokens: inputTokens, completion_tokens: outputTokens, total_tokens: inputTokens + outputTokens };
}

export function toCompletion(outcome: Outcome, model = outcome.model): object {
  const message = { role: 'assistant', content: outcome.reply };
  return {
    ...headOf('chat.completion', model),
    choices: [{ index: 0, message, finish_reason: toFinishReason(outcome.finishReason) }],
    usage: toUsage(outcome.usage),
  };
}
