import { asRookeryError, RookeryError, toErrorData } from '../protocol/errors.js';
import { type FinishReason, ModelFailure, type Sampling } from '../protocol/model.js';
import { clip } from '../protocol/text.js';
import type { Ending, TurnReport } from '../protocol/turn.js';
import type { Journal, TurnContext } from './context.js';
import { ContextWindow } from './context-window.js';
import { Conversation } from './conversation.js';
import { ModelCaller } from './model-call.js';
import { refusesContent } from './retry-policy.js';
import { unknownOutcome } from './sendable.js';
import { StepGuard } from './step-guard.js';
import { StructuredOutput, unfenced } from './structured-output.js';
import { declineCalls, runToolRound } from './tool-round.js';

const NO_SAMPLING: Sampling = {};
/** How much of an unfinished reply is kept. */
const LONGEST_FRAGMENT = 32_768;

/**
 * Runs a turn from its last commit, or from its start, and reports once its end is committed. A turn that had already
 * ended runs nothing. Rejects only if a commit fails.
 */
export async function runTurn(turn: TurnContext, journal: Journal): Promise<TurnReport> {
  const { latest } = journal;
  const conversation = new Conversation(turn, journal);
  const last = latest?.messages.at(-1);
  if (latest?.progress) {
    const { usage } = turn.progress;
    turn.progress =
      usage.inputTokens > latest.progress.usage.inputTokens ? { ...latest.progress, usage } : latest.progress;
  }
  if (latest?.ending) return reportStored(turn, latest.ending, last?.role === 'assistant' ? last.content : '');

  turn.progress.uncounted = journal.uncounted;
  if (!latest) {
    for (const message of turn.order.history ?? []) conversation.add(message);
    conversation.add({ role: 'user', content: turn.order.content });
  }
  if (last?.role === 'assistant') for (const call of last.toolCalls ?? []) conversation.add(unknownOutcome(call));

  const caller = new ModelCaller(turn);
  let answer: Answer;
  try {
    answer = await converse(turn, conversation, new ContextWindow(turn, conversation, caller));
  } catch (thrown) {
    const error = asRookeryError(thrown, 'INTERNAL', 'The turn failed');
    if (error.code === 'STORE_FAILED') throw error;
    const ending = { error: toErrorData(error) };
    // Its caller will send it again once the process is back, and must not then be given this failure.
    if (turn.order.isNamed && error.code === 'RUNTIME_CLOSED' && !journal.latest) return report(turn, ending, '');
    const note = `[This turn ended early: ${error.code}.]`;
    const said = clip(caller.partialText, LONGEST_FRAGMENT);
    const closing = { role: 'assistant', content: said ? `${said}\n\n${note}` : note } as const;
    await conversation.close(closing, ending, error instanceof ModelFailure && refusesContent(error));
    return report(turn, ending, '');
  }
  const ending = { finishReason: answer.finishReason };
  await conversation.commit(ending);
  return report(turn, ending, answer.text);
}

async function reportStored(turn: TurnContext, ending: Ending, text: string): Promise<TurnReport> {
  if ('error' in ending) return report(turn, ending, '');
  if (!turn.order.output) return report(turn, ending, text);
  const json = unfenced(text);
  // A crash leaves the validated value with the supervisor, but a turn that is sent again has to be given it anew.
  const problem = turn.order.isNamed && (await turn.ask('output', json));
  if (problem) throw new RookeryError('INVALID_OUTPUT', `The stored answer no longer fits 'output': ${problem}.`);
  return report(turn, ending, json);
}

interface Answer {
  text: string;
  finishReason: FinishReason;
}

/** The agent loop: call the model, run the tools that it asks for, and stop at an answer. */
async function converse(turn: TurnContext, conversation: Conversation, window: ContextWindow): Promise<Answer> {
  const { order } = turn;
  const guard = new StepGuard(turn);
  const systemPrompt = order.instructions
    ? [turn.systemPrompt, order.instructions].filter(Boolean).join('\n\n')
    : turn.systemPrompt;
  const output = order.output && new StructuredOutput(turn, order.output);
  for (;;) {
    for (const content of turn.steers.slice(turn.progress.steers)) conversation.add({ role: 'user', content });
    turn.progress.steers = turn.steers.length;
    const stop = turn.cancellation.reason ?? guard.objectionToStep();
    if (stop) throw stop;

    const framing = { systemPrompt, tools: turn.tools.list, sampling: samplingFor(turn) };
    const reply = await window.ask(output ? output.frame(framing) : framing);
    turn.flushText();
    const { message, finishReason } = reply;
    conversation.add(message);

    const calls = message.toolCalls ?? [];
    if (calls.every((call) => output?.isAnswer(call))) {
      const text = output ? await output.judge(reply, conversation) : message.content;
      if (text === undefined) continue;
      if (!order.steerable || (await turn.ask('seal', turn.progress.steers))) return { text, finishReason };
      continue;
    }
    const objection = guard.objectionToCalls(calls);
    if (objection) {
      declineCalls(conversation, calls, objection);
      throw objection;
    }
    guard.noteRound(calls, await runToolRound(turn, conversation, calls, finishReason, output));
  }
}

/** A choice that forces a call holds for the first step only, or the model could never answer. */
function samplingFor({ order: { sampling = NO_SAMPLING }, progress }: TurnContext): Sampling {
  const isForced = sampling.toolChoice !== undefined && sampling.toolChoice !== 'none';
  return isForced && progress.steps.length > 0 ? { ...sampling, toolChoice: undefined } : sampling;
}

export function report({ progress }: TurnContext, ending: Ending, reply: string): TurnReport {
  return { ending, reply, steps: progress.steps, usage: progress.usage };
}
