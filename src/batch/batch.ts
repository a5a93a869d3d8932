import type { RookeryError } from '../index.js';
import { invalidOption } from '../protocol/options.js';
import { takeIn } from './intake.js';
import { Journal } from './journal.js';
import { openAiTask } from './openai-task.js';
import { type BatchOptions, type BatchProgress, checkBatchOptions } from './options.js';
import { Output } from './output/output.js';
import { Runner } from './runner.js';
import { pinSettings } from './settings.js';
import { type Task, templateTask } from './task.js';

export interface BatchSummary extends Omit<BatchProgress, 'pausedBy'> {
  /** Why rows are left, if any are. The same call goes on from there. */
  stoppedBy: RookeryError | undefined;
  /** Of the rows that failed in this run. */
  firstFailure: { id: string; error: RookeryError } | undefined;
}

export function taskFor(options: BatchOptions): Task {
  return options.prompt === undefined ? openAiTask(options) : templateTask(options.prompt, options);
}

/**
 * Runs each row of the input through an agent, or each row that earlier runs left, and writes the results in input
 * order. Bad options and bad input reject before any request is made.
 */
export async function runBatch(options: BatchOptions): Promise<BatchSummary> {
  checkBatchOptions(options);
  const { provider, maxCostUsd, overwrite } = options;
  if (maxCostUsd !== undefined && provider && !provider.price) {
    throw invalidOption('The batch', `a cap on cost needs the model's price. Give --price, or the provider's 'price'.`);
  }
  const task = taskFor(options);
  const output = new Output(options);
  await using journal = new Journal(`${options.out}.journal`, provider?.price);

  const { total, columns } = await journal.atomically(async () => {
    const replaceable = await output.claim(journal, overwrite);
    if (replaceable.length > 0) journal.set('outputs', replaceable);
    const { ok, cutShort } = journal.tally();
    // With no answer yet there is nothing to mix up, so a mistake in the first command can simply be put right.
    if (ok + cutShort === 0) journal.forgetRows(1);
    pinSettings(journal, options);
    const intake = await takeIn(journal, task, options);
    output.checkFits(intake.total);
    journal.forgetFailures(intake.total);

    return intake;
  });

  const runner = new Runner(journal, task, total, options);
  const stoppedBy = await runner.run();
  const { pausedBy: _, ...progress } = runner.progress;
  if (progress.ok + progress.failed > 0) await output.write(journal, task, columns);
  return { ...progress, stoppedBy, firstFailure: runner.firstFailure };
}
