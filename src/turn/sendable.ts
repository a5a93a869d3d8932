import type { AssistantMessage, Message, ToolCall, ToolMessage } from '../protocol/message.js';

const UNKNOWN_OUTCOME =
  'Error: this call was interrupted, and its outcome is unknown. It may or may not have taken effect. ' +
  'Check before you repeat it.';

/** Some servers refuse a user message straight after a tool result. */
const PAUSE: AssistantMessage = { role: 'assistant', content: '[Paused to read a new message.]' };

export function unknownOutcome({ id }: ToolCall): ToolMessage {
  return { role: 'tool', toolCallId: id, content: UNKNOWN_OUTCOME, isError: true };
}

/**
 * Makes any transcript valid to send, whatever was cancelled, trimmed or killed: each call is followed by exactly one
 * result, no result lacks its call, no assistant message is empty, and no user message follows a result. Adding to
 * `messages` after a finished step only adds to what comes back, so a provider's prompt cache keeps hitting.
 */
export function sendable(messages: readonly Message[]): Message[] {
  const valid: Message[] = [];
  let open: Map<string, ToolCall> | undefined;

  const closeCalls = (): void => {
    if (open) for (const call of open.values()) valid.push(unknownOutcome(call));
    open = undefined;
  };

  for (const message of messages) {
    if (message.role === 'tool') {
      if (open?.delete(message.toolCallId)) valid.push(message);
      continue;
    }
    closeCalls();
    if (message.role === 'user') {
      if (valid.at(-1)?.role === 'tool') valid.push(PAUSE);
      valid.push(message);
    } else if (message.toolCalls?.length) {
      open = new Map(message.toolCalls.map((call) => [call.id, call]));
      valid.push(open.size === message.toolCalls.length ? message : { ...message, toolCalls: [...open.values()] });
    } else if (message.content.trim() !== '') {
      valid.push(message);
    }
  }
  closeCalls();
  return valid;
}
