import { asRookeryError, type RookeryError, toErrorData } from '../protocol/errors.js';
import { ModelFailure, type ModelReply } from '../protocol/model.js';
import type { Ending, TurnReport } from '../protocol/turn.js';
import type { Journal, TurnContext } from './context.js';
import { Conversation } from './conversation.js';
import { ModelCaller } from './model-call.js';
import { unknownOutcome } from './sendable.js';
import { StepGuard } from './step-guard.js';
import { declineCalls, runToolRound } from './tool-round.js';

/**
 * Runs a turn from its last commit, or from its start, and reports once its end is committed. A turn that had already
 * ended runs nothing. Rejects only if a commit fails.
 */
export async function runTurn(turn: TurnContext, journal: Journal): Promise<TurnReport> {
  const { latest } = journal;
  const conversation = new Conversation(turn, journal);
  const last = latest?.messages.at(-1);
  if (latest?.progress) turn.progress = latest.progress;
  if (latest?.ending) return report(turn, latest.ending, last?.role === 'assistant' ? last.content : '');

  if (!latest) conversation.add({ role: 'user', content: turn.order.content });
  if (last?.role === 'assistant') for (const call of last.toolCalls ?? []) conversation.add(unknownOutcome(call));

  const caller = new ModelCaller(turn);
  let reply: ModelReply;
  try {
    reply = await converse(turn, conversation, caller);
  } catch (thrown) {
    const error = asRookeryError(thrown, 'INTERNAL', 'The turn failed');
    if (error.code === 'STORE_FAILED') throw error;
    const ending = { error: toErrorData(error) };
    const note = `[This turn ended early: ${error.code}.]`;
    conversation.add({ role: 'assistant', content: caller.partialText ? `${caller.partialText}\n\n${note}` : note });
    await conversation.commit(ending, refusesContent(error) || undefined);
    return report(turn, ending, '');
  }
  const ending = { finishReason: reply.finishReason };
  await conversation.commit(ending);
  return report(turn, ending, reply.message.content);
}

/** The agent loop: call the model, run the tools that it asks for, and stop at a reply that asks for none. */
async function converse(turn: TurnContext, conversation: Conversation, caller: ModelCaller): Promise<ModelReply> {
  const guard = new StepGuard(turn);
  for (;;) {
    for (const content of turn.steers.slice(turn.progress.steers)) conversation.add({ role: 'user', content });
    turn.progress.steers = turn.steers.length;
    const stop = turn.cancellation.reason ?? guard.objectionToStep();
    if (stop) throw stop;

    const reply = await caller.call(conversation.toSend());
    conversation.add(reply.message);

    const calls = reply.message.toolCalls;
    if (!calls?.length) {
      if (!turn.order.steerable || (await turn.ask('seal', turn.progress.steers))) return reply;
      continue;
    }
    const objection = guard.objectionToCalls(calls);
    if (objection) {
      declineCalls(conversation, calls, objection);
      throw objection;
    }
    guard.noteRound(calls, await runToolRound(turn, conversation, calls, reply.finishReason));
  }
}

function refusesContent(error: RookeryError): boolean {
  if (!(error instanceof ModelFailure)) return false;
  return error.kind === 'overflow' || (error.kind === 'permanent' && [400, 413, 415, 422].includes(error.status ?? 0));
}

export function report({ progress }: TurnContext, ending: Ending, reply: string): TurnReport {
  return { ending, reply, steps: progress.steps, usage: progress.usage };
}
