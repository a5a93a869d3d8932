import { type Command, Option } from 'commander';
import type { Amount } from '../load/index.js';
import { json, number } from './flags.js';

function collect(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** Each flag is the library's option of the same name, but for those that `loadCommand` takes out. */
export function withLoadFlags(command: Command): Command {
  const amount = (text: string): Amount => {
    const [, min, max] = /^([\d.]+)-([\d.]+)$/.exec(text) ?? [];
    return min && max ? { min: number(min), max: number(max) } : number(text);
  };
  return command
    .optionsGroup('Load:')
    .option('--concurrency <count>', 'keep this many conversations open', number)
    .option('--rate <perSecond>', 'send this many requests a second, whatever the server does', number)
    .addOption(
      new Option('--arrivals <kind>', 'how they are spaced (default: poisson)').choices(['poisson', 'constant']),
    )
    .option('--requests <count>', 'measure this many requests', number)
    .option('--duration-ms <ms>', 'send for this long', number)
    .option('--warmup-ms <ms>', 'first send for this long, and measure nothing', number)
    .addOption(
      new Option('--sweep', 'find the highest rate that meets the targets, from --rate up').conflicts('concurrency'),
    )
    .option('--max-rate <perSecond>', 'the highest rate that a sweep tries', number)
    .option('--seed <number>', 'repeat the arrivals and prompts of an earlier test', number)
    .option('--timeout-ms <ms>', 'fail a request after this long', number)
    .option('--max-retries <count>', 'for each model call (default: 0)', number)
    .option('--workers <count>', 'threads that read streams (default: the cores, up to 8)', number)
    .optionsGroup('Traffic, where an amount is a number or a range such as 100-400:')
    .option('--turns <count>', 'requests in each conversation (default: 1)', number)
    .option('--think-ms <amount>', 'the pause between them', amount)
    .option('--tool-calls <count>', 'tool rounds in each request (default: 0)', number)
    .addOption(
      new Option('--tool-mode <mode>', 'text is for servers that refuse tools (default: native)').choices([
        'native',
        'text',
      ]),
    )
    .option('--tool-latency-ms <amount>', 'how long the tool takes', amount)
    .option('--tool-result-tokens <amount>', 'the length of its result (default: 64)', amount)
    .option('--input-tokens <amount>', 'the length of each message (default: 256)', amount)
    .option('--output-tokens <amount>', 'the most tokens in each reply (default: 128)', amount)
    .option('--shared-prefix-tokens <count>', 'the length of a system prompt that all share', number)
    .option('--prompts <file>', 'send these: a .txt file with one a line, or CSV, TSV, JSONL, JSON or xlsx')
    .option('--prompt-column <name>', 'the column that holds them (default: prompt)')
    .option('--encoding <name>', `the file's encoding (default: detected)`)
    .option('--sheet <name>', 'the sheet of a workbook')
    .option('--no-unique', 'put no unique tag before each message, so that caches can hit')
    .option('--extra-body <json>', 'merged into each request, such as {"ignore_eos":true}', json)
    .optionsGroup('Results:')
    .option('--target-ttft-ms <ms>', 'a good request has its first token within this', number)
    .option('--target-tpot-ms <ms>', 'and each later token within this, on average', number)
    .option('--target-latency-ms <ms>', 'and its whole answer within this', number)
    .option('--threshold <condition>', `exit 1 unless it holds, such as 'ttftMs.p99 < 500'; may be repeated`, collect)
    .option('--json [file]', 'write the report as JSON; with no file, print it in place of the table')
    .option('--html <file>', 'write the report as one page, with charts');
}
