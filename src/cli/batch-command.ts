import { readFile, stat } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { estimateBatch, runBatch } from '../batch/index.js';
import { firstModelIn } from '../batch/openai-task.js';
import { Access, type JsonSchema, type Price, type Tool } from '../index.js';
import { asRookeryError } from '../protocol/errors.js';
import { isObject } from '../protocol/options.js';
import { printable } from '../protocol/printable.js';
import { costOf } from '../protocol/usage.js';
import { ProgressPrinter } from './batch-progress.js';
import { describeEstimate, describeSummary } from './batch-report.js';
import { badUsage, EXIT, reportFailure } from './exit.js';
import { type ModelOptions, type OpenProvider, openProvider } from './model-options.js';

interface BatchCommandOptions extends ModelOptions {
  prompt?: string;
  system?: string;
  out?: string;
  schema?: string;
  tools?: string;
  access?: 'readonly' | 'full';
  queue?: string;
  prefix?: string;
  agent?: string;
  idColumn?: string;
  limit?: number;
  encoding?: string;
  sheet?: string;
  temperature?: number;
  maxOutputTokens?: number;
  concurrency?: number;
  rpm?: number;
  tpm?: number;
  price?: string;
  maxCost?: number;
  maxPauseMs?: number;
  overwrite?: boolean;
  dryRun?: boolean;
}

/**
 * V8 doubles its young generation for as long as a process works, though a batch keeps nothing.
 * The command owns its process, so it can stop that. The library leaves a host's flags alone.
 */
const STEADY_HEAP = '--semi-space-growth-factor=1 --min-semi-space-size=4';

const NODES_MODEL = 'each node calls the provider that it was started with, and has the key';
const NODES_LIMIT = `rate limits are the nodes' own. Set 'rateLimit' in their configuration, or lower --concurrency`;

/** Why each of these flags cannot go with --queue. */
const NOT_ON_A_QUEUE: Record<string, string> = {
  '--base-url': NODES_MODEL,
  '--api-key-env': NODES_MODEL,
  '--config': NODES_MODEL,
  '--provider': `${NODES_MODEL}. To use another of theirs, name an --agent that has it`,
  '--mock': `${NODES_MODEL}. Start the nodes with --mock`,
  '--rpm': NODES_LIMIT,
  '--tpm': NODES_LIMIT,
  '--price': `the nodes count the cost, at the 'price' in their configuration. Only --dry-run takes one here`,
  '--tools': `tools run on the nodes. Give them to an agent there, and name it with --agent`,
};

/** `rookery batch`: a file of rows through agents. */
export async function batchCommand(rows: string, command: Command): Promise<void> {
  setFlagsFromString(STEADY_HEAP);
  const flags = command.opts<BatchCommandOptions>();
  const { prompt, out, idColumn, limit, encoding, sheet, temperature, maxOutputTokens, concurrency } = flags;
  const { queue, prefix, agent } = flags;
  if (queue !== undefined) refuseLocalFlags(command);
  else if ((agent ?? prefix) !== undefined)
    throw badUsage('--agent and --prefix are for the nodes of a cluster. Give its --queue.');
  const price = flags.price === undefined ? undefined : parsePrice(flags.price);
  const model = await modelFor(rows, flags);
  await using local = queue === undefined ? await openLocalProvider({ ...flags, model }, price) : undefined;
  using printer = new ProgressPrinter();
  const options = {
    ...{ prompt, out, idColumn, limit, encoding, sheet, temperature, maxOutputTokens, concurrency },
    input: rows === '-' ? process.stdin : rows,
    ...(local ? { provider: local.provider } : { queue, prefix, agent, model }),
    systemPrompt: flags.system,
    schema: flags.schema === undefined ? undefined : await readSchema(flags.schema),
    tools: flags.tools === undefined ? undefined : await importTools(flags.tools, flags.access),
    access: flags.access && Access[flags.access](),
    maxCostUsd: flags.maxCost,
    maxPauseMs: flags.maxPauseMs,
    overwrite: flags.overwrite,
    onNotice: (notice: string) => printer.say(notice),
  };
  if (flags.dryRun) {
    const estimate = await estimateBatch(options);
    if (price && !local) estimate.costUsd = costOf(estimate, price);
    return console.log(printable(describeEstimate(estimate)));
  }
  if (out === undefined) throw badUsage('Name the results file with --out, such as --out results.jsonl.');

  // Until rows are sent, and at a second signal, the process ends at once. The journal is safe either way.
  const interruption = new AbortController();
  let isListening = false;
  function interrupt(): void {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
    printer.say('Stopping. Rows in flight have a few seconds to finish.');
    interruption.abort();
  }
  const summary = await runBatch({
    ...options,
    out,
    signal: interruption.signal,
    onProgress(progress) {
      if (!isListening) process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
      isListening = true;
      printer.update(progress);
    },
  });
  process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  const { firstFailure } = summary;
  if (firstFailure) printer.say(`The first failure, with id ${firstFailure.id}: ${firstFailure.error.message}`);
  printer.say(describeSummary(summary, out));
  if (summary.stoppedBy) reportFailure(summary.stoppedBy);
  process.exitCode = summary.ok === summary.total ? EXIT.success : EXIT.failure;
}

/** A setting that only the environment gives is not this command's, and is left alone. */
function refuseLocalFlags(command: Command): void {
  for (const option of command.options) {
    const reason = NOT_ON_A_QUEUE[option.long as string];
    if (!reason || command.getOptionValueSource(option.attributeName()) !== 'cli') continue;
    if (option.long === '--price' && command.opts().dryRun) continue;
    throw badUsage(`${option.long} cannot go with --queue: ${reason}.`);
  }
}

function openLocalProvider({ rpm, tpm, ...flags }: BatchCommandOptions, price?: Price): Promise<OpenProvider> {
  const rateLimit = (rpm ?? tpm) === undefined ? undefined : { requestsPerMinute: rpm, tokensPerMinute: tpm };
  return openProvider(flags, { rateLimit, price });
}

/** Lines in OpenAI's Batch format name their own model. Only a plain file can be read ahead for it. */
async function modelFor(rows: string, { model, prompt, config, queue, encoding }: BatchCommandOptions) {
  if ((model ?? prompt ?? (queue ? undefined : config)) !== undefined) return model;
  return (await stat(rows).catch(() => undefined))?.isFile() ? firstModelIn(rows, encoding) : undefined;
}

function parsePrice(text: string): Price {
  const [, input, output] = /^\$?(\d*\.?\d+)\s*[,/:]\s*\$?(\d*\.?\d+)$/.exec(text.trim()) ?? [];
  if (input && output) return { inputPerMTok: Number(input), outputPerMTok: Number(output) };
  throw badUsage(
    '--price takes the dollars for a million input tokens and for a million output tokens, as in 0.15,0.60.',
  );
}

async function readSchema(path: string): Promise<JsonSchema> {
  try {
    return JSON.parse(new TextDecoder().decode(await readFile(path)));
  } catch (thrown) {
    throw asRookeryError(thrown, 'INVALID_OPTION', `--schema must name a JSON Schema file, and ${path} failed`);
  }
}

async function importTools(path: string, access: string | undefined): Promise<Tool[]> {
  const exported: object = await import(pathToFileURL(path).href).catch((thrown) => {
    throw asRookeryError(thrown, 'INVALID_OPTION', `--tools must name a module, and ${path} failed`);
  });
  const values = new Set<unknown>(Object.values(exported).flat());
  const tools = [...values].filter((value): value is Tool => isObject(value) && 'effect' in value);
  if (tools.length === 0) throw badUsage(`${path} exports no tools. Export each tool(), or an array of them.`);
  const writer = tools.find(({ effect }) => effect === 'write');
  if (writer && access !== 'full') throw badUsage(`Tool '${writer.name}' writes, so it needs --access full.`);
  return tools;
}
