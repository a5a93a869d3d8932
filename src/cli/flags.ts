import { type Command, InvalidArgumentError, Option } from 'commander';

/** The flags that several commands have. */

export function number(text: string): number {
  if (text.trim() === '' || Number.isNaN(Number(text))) throw new InvalidArgumentError('It must be a number.');
  return Number(text);
}

export function json(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new InvalidArgumentError('It must be JSON.');
  }
}

export function modelFlags(): Option[] {
  return [
    new Option('--base-url <url>', 'the API root of an OpenAI-compatible server (default: $OPENAI_BASE_URL)'),
    new Option('--model <name>', 'the model to call'),
    new Option('--api-key-env <variable>', 'the variable that holds the key (default: ROOKERY_API_KEY)'),
    new Option('--config <file>', 'a rookery.yaml').env('ROOKERY_CONFIG'),
    new Option('--provider <name>', 'which of its providers to use (default: its own default)').conflicts('baseUrl'),
    new Option('--mock', 'use the built-in scripted model').conflicts(['baseUrl', 'apiKeyEnv']),
  ];
}

export function agentFlags(): Option[] {
  return [
    new Option('--system <prompt>', 'the system prompt'),
    new Option('--dir <folder>', 'the folder that the agent works in'),
    new Option('--access <tier>', 'what the agent may do (default: readonly)').choices([
      'readonly',
      'supervised',
      'full',
    ]),
  ];
}

export function storageFlags(byDefault = '.rookery'): Option[] {
  return [
    new Option('--workspace <folder>', `where agents and sessions are kept (default: ${byDefault})`),
    new Option('--store <url>', 'a postgres:// URL to keep them in, in place of a folder').conflicts('workspace'),
  ];
}

export function withFlags(command: Command, ...flags: Option[][]): Command {
  for (const flag of flags.flat()) command.addOption(flag);
  return command;
}

/** For a command that keeps a fleet running. */
export function withFleetOptions(command: Command, defaultWorkspace?: string): Command {
  return withFlags(command, modelFlags(), agentFlags(), storageFlags(defaultWorkspace))
    .option('--workers <count>', 'the most shard threads', number)
    .option('--max-active-turns <count>', 'turns that run at once', number)
    .option('--max-queued-turns <count>', 'messages that may wait', number);
}
