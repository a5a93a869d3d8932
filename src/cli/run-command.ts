import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { type Agent, RookeryError, Runtime, type Turn, Workspace } from '../index.js';
import { checkSessionId } from '../protocol/ids.js';
import { type AgentFlags, agentOf } from './agent-flags.js';
import { answerApprovals } from './ask-terminal.js';
import { badUsage, printJson, printJsonFailure } from './exit.js';
import { type ModelOptions, openProvider } from './model-options.js';
import { ReplyPrinter } from './reply-printer.js';
import { stateDir } from './server-files.js';
import { readStdin } from './stdin.js';

interface RunOptions extends ModelOptions, AgentFlags {
  agent?: string;
  session?: string;
  workspace?: string;
  maxOutputTokens?: number;
  timeoutMs?: number;
  json?: boolean;
}

/** `rookery run`: one turn. */
export async function runCommand(argument: string, options: RunOptions): Promise<void> {
  try {
    await runTurn(argument, options);
  } catch (error) {
    if (options.json && error instanceof RookeryError) printJsonFailure(error);
    throw error;
  }
}

async function runTurn(argument: string, options: RunOptions): Promise<void> {
  if (options.session !== undefined) checkSessionId(options.session);
  if (options.agent !== undefined) {
    if (options.config === undefined) throw badUsage('--agent names one of the agents in a --config file.');
    await using fleet = await (await import('./open-fleet.js')).openFleet(options);
    return await converse(fleet.runtime, await fleet.runtime.loadAgent(options.agent), argument, options);
  }
  const settings = agentOf(options);
  await using model = await openProvider(options);
  await using runtime = await Runtime.start({ provider: model.provider, workspace: workspaceFor(options) });
  await converse(runtime, runtime.agent({ ...settings, id: 'default' }), argument, options);
}

async function converse(runtime: Runtime, agent: Agent, argument: string, options: RunOptions): Promise<void> {
  const { session, maxOutputTokens, timeoutMs } = options;
  const message = argument === '-' ? await readStdin() : argument;
  using _asking = answerApprovals(runtime);
  const turn = agent.turn(message, { session, maxOutputTokens, timeoutMs });
  process.once('SIGINT', () => turn.cancel()).once('SIGTERM', () => turn.cancel());
  await (options.json ? turn.outcome.then(printJson) : printStream(turn));
}

function workspaceFor({ workspace, session }: RunOptions): Workspace {
  if (workspace !== undefined) return Workspace.dir(workspace);
  if (session === undefined) return Workspace.ephemeral();
  // A folder is locked to one runtime, so each session has its own, and runs on different sessions can overlap.
  const name = createHash('sha256').update(session).digest('hex').slice(0, 32);
  return Workspace.dir(join(stateDir(), 'sessions', name));
}

async function printStream(turn: Turn): Promise<void> {
  const printer = new ReplyPrinter();
  let hasReader = true;
  process.stdout.once('error', () => {
    hasReader = false;
    turn.cancel();
  });
  try {
    for await (const event of turn) printer.print(event);
  } catch (error) {
    if (hasReader) throw error;
  } finally {
    printer.endLine();
  }
}
