#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { agentFlags, modelFlags, number, withFlags, withFleetOptions } from './flags.js';
import { withLoadFlags } from './load-flags.js';
import { addOperationCommands, callFlags } from './operation-commands.js';

// Each command's code is imported when it runs, so that `--help` loads none of it.

const withModelOptions = (command: Command): Command => withFlags(command, modelFlags());

const program = new Command('rookery').description(manifest.description).version(manifest.version).exitOverride();

withFlags(program.command('run'), modelFlags(), agentFlags())
  .description('run one turn, and stream the reply')
  .argument('<message>', `the message, or - to read it from standard input`)
  .addOption(new Option('--agent <id>', 'an agent of the --config file').conflicts(['system', 'dir', 'access']))
  .option('--session <id>', 'continue this conversation, or start it, and keep it for later runs')
  .option('--workspace <folder>', 'where sessions are kept (default: under ~/.local/state/rookery)')
  .option('--max-output-tokens <count>', 'the most tokens in one reply', number)
  .option('--timeout-ms <ms>', 'give up after this long', number)
  .option('--json', 'print the outcome as JSON')
  .action(async (message, options) => (await import('./run-command.js')).runCommand(message, options));

withLoadFlags(withModelOptions(program.command('load')))
  .description('measure what an endpoint does under agent traffic')
  .action(async (options) => (await import('./load-command.js')).loadCommand(options));

withModelOptions(program.command('batch'))
  .description('run each row of a file through an agent; run it again to resume')
  .argument('<rows>', 'a CSV, TSV, JSONL, JSON or xlsx file, or - for standard input')
  .option('--prompt <template>', `with {{Column Name}} in it (default: the rows are in OpenAI's Batch format)`)
  .option('--out <file>', 'the results: .jsonl, .csv, .tsv or .xlsx')
  .option('--system <template>', 'the system prompt')
  .option('--schema <file>', 'a JSON Schema that each answer must fit')
  .option('--tools <module>', 'a module that exports tools')
  .addOption(
    new Option('--access <tier>', `what tools may do (default: readonly, or the --agent's own)`).choices([
      'readonly',
      'full',
    ]),
  )
  .option('--queue <url>', `a redis:// URL: its nodes run the rows, with their own provider and key`)
  .option('--prefix <name>', `with --queue, the nodes' own --prefix`)
  .option('--agent <id>', `with --queue, one of the nodes' agents (default: their default provider, with no tools)`)
  .option('--id-column <name>', `the column that identifies a row (default: the row's number)`)
  .option('--limit <count>', 'only the first rows', number)
  .option('--sheet <name>', 'the sheet of a workbook (default: the one that has the columns)')
  .option('--encoding <name>', `the input's encoding (default: found from its bytes)`)
  .option('--temperature <value>', 'from 0 to 2', number)
  .option('--max-output-tokens <count>', 'the most tokens in one reply', number)
  .option('--concurrency <count>', 'rows in flight (default: 32)', number)
  .option('--rpm <count>', 'the most requests a minute', number)
  .option('--tpm <count>', 'the most tokens a minute', number)
  .option('--price <in,out>', 'dollars for a million input and output tokens, as in 0.15,0.60')
  .option('--max-cost <dollars>', 'stop before all runs of this job together spend more', number)
  .option('--max-pause-ms <ms>', 'stop when an outage has lasted this long (default: an hour)', number)
  .option('--dry-run', 'check the input, show the first prompt and an estimate, and send nothing')
  .option('--overwrite', 'replace a file at --out, and results of a job that has changed')
  .action(async (rows, _, command) => (await import('./batch-command.js')).batchCommand(rows, command));

const repeated = (text: string, before: string[] = []): string[] => [...before, text];

withFleetOptions(program.command('serve'))
  .description('serve a fleet over JSON-RPC and the OpenAI API, with a dashboard')
  .option('--port <port>', 'default: 7788; 0 takes a free one', number)
  .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
  .option('--allow-host <name>', 'a name that it is reached by, besides localhost; may be repeated', repeated)
  .option('--allow-origin <origin>', 'another site whose pages may call it; may be repeated', repeated)
  .option('--drain-ms <ms>', 'how long turns may go on after SIGTERM (default: 30000)', number)
  .addHelpText('after', '\nThe bearer token is ROOKERY_TOKEN, or else is generated into the workspace.')
  .action(async (options) => (await import('./serve-command.js')).serveCommand(options));

withFleetOptions(program.command('worker'), 'nowhere')
  .description('be a node of a cluster, and take turns from its queue')
  .addOption(
    new Option('--queue <url>', 'a redis:// URL, of Redis or Valkey').env('ROOKERY_QUEUE').makeOptionMandatory(),
  )
  .option('--prefix <name>', 'starts its keys in Redis (default: rookery)')
  .option('--lease-ms <ms>', 'how long it may be silent before its turns pass to others (default: 15000)', number)
  .action(async (options) => (await import('./worker-command.js')).workerCommand(options));

withFleetOptions(program.command('tui'))
  .description('chat with agents, answer their approvals and watch the fleet, in the terminal')
  .addOption(new Option('--agent <id>', 'the agent to talk to first').conflicts(['system', 'dir', 'access']))
  .option('--session <id>', 'continue this conversation, or start it (default: a new one)')
  .action(async (options) => (await import('./tui-command.js')).tuiCommand(options));

withFleetOptions(program.command('mcp'), 'nowhere')
  .description('serve the agents as MCP tools, over standard input and output')
  .addOption(
    new Option('--operations <which>', 'the operations that are tools too')
      .choices(['none', 'read', 'all'])
      .default('read'),
  )
  .action(async (options) => (await import('./mcp-command.js')).mcpCommand(options));

withFlags(program.command('call'), callFlags())
  .description('call any method, here or on a running server, and print its result as JSON')
  .argument('<method>', 'such as agent.list; rpc.discover describes them all')
  .action(async (method, options) => (await import('./call-command.js')).callCommand(method, options));

program
  .command('copy')
  .description(`copy a folder workspace's sessions and keyed records into Postgres; run it again to resume`)
  .argument('<folder>', 'a workspace that no runtime has open')
  .requiredOption('--store <url>', 'a postgres:// URL; its password can be in PGPASSWORD instead')
  .action(async (folder, options) => (await import('./copy-command.js')).copyCommand(folder, options));

program
  .command('mock')
  .description('serve a scripted model on loopback, and print its base URL')
  .option('--port <port>', 'default: a free one', number)
  .option('--latency-ms <ms>', 'the wait before the first byte', number)
  .option('--chunk-delay-ms <ms>', 'the wait between chunks', number)
  .option('--script <file>', 'a JSON array of replies')
  .option('--rpm <count>', 'refuse requests past this many a minute', number)
  .action(async (options) => (await import('./mock-command.js')).mockCommand(options));

addOperationCommands(program.commandsGroup('Operations:'));

async function fail(thrown: unknown): Promise<void> {
  const { EXIT, reportFailure } = await import('./exit.js');
  process.exitCode = thrown instanceof CommanderError ? EXIT.badUsage : reportFailure(thrown);
}

// EPIPE means that the reader has all it wants, as after `| head`. The command still ends in good order.
process.stdout.on('error', (error: NodeJS.ErrnoException) => error.code !== 'EPIPE' && fail(error));

try {
  await program.parseAsync();
} catch (thrown) {
  // Help, and the version, end this way too.
  if (!(thrown instanceof CommanderError && thrown.exitCode === 0)) await fail(thrown);
}
