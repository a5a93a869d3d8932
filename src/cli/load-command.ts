import { accessSync, constants, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import {
  type LoadOptions,
  type LoadReport,
  loadTest,
  type Progress,
  renderHtml,
  renderText,
  sweep,
} from '../load/index.js';
import { asRookeryError } from '../protocol/errors.js';
import { printable } from '../protocol/printable.js';
import { badUsage, EXIT } from './exit.js';
import { type PromptsFlags, readPrompts } from './load-prompts.js';
import { type ModelOptions, openProvider } from './model-options.js';

/** When stderr is a log, one line of progress in this many is kept. */
const LOG_EVERY = 10;

interface LoadFlags extends ModelOptions, PromptsFlags, Omit<LoadOptions, 'provider' | 'prompts'> {
  sweep?: boolean;
  maxRate?: number;
  maxRetries?: number;
  prompts?: string;
  targetTtftMs?: number;
  targetTpotMs?: number;
  targetLatencyMs?: number;
  threshold?: string[];
  json?: string | true;
  html?: string;
}

/** `rookery load`: one test or a sweep. Ctrl-C ends it early, and it still reports. */
export async function loadCommand(flags: LoadFlags): Promise<void> {
  const { baseUrl, model, apiKeyEnv, config, provider, mock, maxRetries = 0, ...afterModel } = flags;
  const { json, html, prompts, promptColumn, encoding, sheet, sweep: isSweep, maxRate, ...afterFiles } = afterModel;
  const { targetTtftMs: ttftMs, targetTpotMs: tpotMs, targetLatencyMs: latencyMs, threshold, ...plain } = afterFiles;
  if (maxRate !== undefined && !isSweep) throw badUsage('--max-rate goes with --sweep.');
  if ((promptColumn ?? encoding ?? sheet) && !prompts)
    throw badUsage('--prompt-column, --encoding and --sheet go with --prompts.');
  checkOutputs(
    [json, html].filter((path) => typeof path === 'string'),
    prompts,
  );

  await using endpoint = await openProvider(flags, { maxRetries, rateLimit: false, fallbacks: [] });
  if (config) console.error(`A load test does not use the retries, rate limit or fallbacks in ${printable(config)}.`);
  const interrupt = new AbortController();
  const options: LoadOptions = {
    ...plain,
    provider: endpoint.provider,
    prompts: prompts === undefined ? undefined : await readPrompts(prompts, flags),
    targets: { ttftMs, tpotMs, latencyMs },
    thresholds: threshold,
    signal: interrupt.signal,
    onProgress: progressPrinter(),
  };
  process.once('SIGINT', () => interrupt.abort()).once('SIGTERM', () => interrupt.abort());
  const report = await (isSweep ? sweep({ ...options, maxRate, onStage: printStage }) : loadTest(options));
  clearProgress();

  const asJson = JSON.stringify(report, null, 2);
  process.exitCode = report.passed ? EXIT.success : EXIT.failure;
  try {
    if (typeof json === 'string') await writeFile(json, `${asJson}\n`);
    if (html !== undefined) await writeFile(html, renderHtml(report));
  } finally {
    console.log(printable(json === true ? asJson : renderText(report)));
  }
}

/** Before the test, so that a long one is not lost to a typing mistake. */
function checkOutputs(outputs: string[], input: string | undefined): void {
  const paths = [...outputs, input ?? []].flat().map((path) => resolve(path));
  if (new Set(paths).size < paths.length)
    throw badUsage('--json, --html and --prompts must each name a different file.');
  for (const path of outputs) {
    try {
      const found = statSync(resolve(path), { throwIfNoEntry: false });
      if (found?.isDirectory()) throw new Error('it is a folder');
      accessSync(found ? path : dirname(path), constants.W_OK);
    } catch (error) {
      throw asRookeryError(error, 'INVALID_OPTION', `The report cannot be written to ${path}`);
    }
  }
}

function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
}

function progressPrinter(): (progress: Progress) => void {
  let ticks = 0;
  return ({ elapsedMs, sent, ok, failed, open }) => {
    const done =
      elapsedMs < 0 ? 'Warming up' : `${Math.round(elapsedMs / 1000)} s: ${sent} sent, ${ok} ok, ${failed} failed`;
    clearProgress();
    if (process.stderr.isTTY) process.stderr.write(`${done}, ${open} open`);
    else if (++ticks % LOG_EVERY === 0) console.error(`${done}, ${open} open`);
  };
}

function printStage({ offeredRate, passed, interrupted }: LoadReport): void {
  clearProgress();
  if (!interrupted) console.error(`${offeredRate} requests a second: ${passed ? 'passed' : 'failed'}`);
}
