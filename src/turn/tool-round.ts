import type { RookeryError } from '../protocol/errors.js';
import type { ToolCall, ToolMessage } from '../protocol/message.js';
import type { ModelReply } from '../protocol/model.js';
import { type ToolResult, toolError } from '../protocol/tool.js';
import type { TurnContext } from './context.js';
import type { Conversation } from './conversation.js';
import { unknownOutcome } from './sendable.js';
import type { StructuredOutput } from './structured-output.js';

const ANSWERED_TOO_SOON = toolError('read the results of your other calls first, and then call this alone.');

export function isWrite(turn: TurnContext, call: ToolCall): boolean {
  return turn.tools.byName.get(call.name)?.effect === 'write';
}

/** Closes calls that were never started. */
export function declineCalls(conversation: Conversation, calls: ToolCall[], reason: RookeryError): void {
  for (const call of calls) {
    conversation.add(toMessage(call, toolError(`this call was not run, because the turn ended (${reason.code}).`)));
  }
}

/**
 * Runs a reply's calls side by side, and adds a result for each, even when the turn is cancelled meanwhile. A round
 * with a `write` call is committed before it runs, so that a crash cannot repeat it, and after, so that a crash cannot
 * forget its results.
 */
export async function runToolRound(
  turn: TurnContext,
  conversation: Conversation,
  calls: ToolCall[],
  finishReason: ModelReply['finishReason'],
  output: StructuredOutput | undefined,
): Promise<ToolMessage[]> {
  const writes = calls.some((call) => isWrite(turn, call));
  if (writes) await conversation.commit();
  if (turn.cancellation.reason) {
    declineCalls(conversation, calls, turn.cancellation.reason);
    throw turn.cancellation.reason;
  }
  // A call that was cut off can still look whole.
  const cutOff = finishReason === 'stop' ? undefined : calls.at(-1);
  const results = await Promise.all(
    calls.map((call) =>
      output?.isAnswer(call) ? toMessage(call, ANSWERED_TOO_SOON) : runCall(turn, call, call === cutOff),
    ),
  );
  for (const result of results) conversation.add(result);
  if (writes) await conversation.commit();
  return results;
}

async function runCall(turn: TurnContext, call: ToolCall, isCutOff: boolean): Promise<ToolMessage> {
  const { id, name } = call;
  const step = turn.progress.steps.length - 1;
  turn.emit({ type: 'tool-call', step, toolCallId: id, name, arguments: call.arguments });
  let message: ToolMessage;
  try {
    const result =
      objectionTo(turn, call, isCutOff) ??
      (await turn.ask('tool', { id, name, arguments: call.arguments, turnUsage: turn.progress.usage }));
    message = toMessage(call, result);
  } catch {
    // Only cancellation rejects, and the loop sees that for itself.
    message = unknownOutcome(call);
  }
  turn.emit({ type: 'tool-result', step, toolCallId: id, name, output: message.content, isError: !!message.isError });
  return message;
}

function objectionTo({ tools, order }: TurnContext, call: ToolCall, isCutOff: boolean): ToolResult | undefined {
  if (isCutOff) return toolError('this call was cut off before its end, so it was not run. Make it shorter.');
  if (order.sampling?.toolChoice === 'none') return toolError('no tool may be called in this turn.');
  if (tools.byName.has(call.name)) return undefined;
  return toolError(
    `there is no tool named '${call.name}'. The tools are: ${[...tools.byName.keys()].join(', ') || 'none'}.`,
  );
}

function toMessage({ id }: ToolCall, { content, isError }: ToolResult): ToolMessage {
  return isError ? { role: 'tool', toolCallId: id, content, isError } : { role: 'tool', toolCallId: id, content };
}
