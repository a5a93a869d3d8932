import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { Access, Harness, RookeryError, type Tier, type Turn, Workspace } from '../index.js';
import { printable } from '../protocol/printable.js';
import { checkMessageSize } from '../supervisor/content.js';
import { checkSessionId } from '../supervisor/ids.js';
import { askTerminal } from './ask-terminal.js';
import { badUsage, type ModelOptions, openProvider } from './model-options.js';
import { ReplyPrinter } from './reply-printer.js';

interface RunOptions extends ModelOptions {
  system?: string;
  dir?: string;
  access: Tier;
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
    if (options.json && error instanceof RookeryError) {
      const { code, message, status, usage, sessionId } = error;
      printJson({ error: { code, message, status }, usage, sessionId });
    }
    throw error;
  }
}

async function runTurn(argument: string, options: RunOptions): Promise<void> {
  const { dir, session, maxOutputTokens, timeoutMs } = options;
  if (dir !== undefined && !statSync(dir, { throwIfNoEntry: false })?.isDirectory()) {
    throw badUsage(`--dir must name a folder, and ${dir} is not one.`);
  }
  if (session !== undefined) checkSessionId(session);
  await using model = await openProvider(options);
  const message = argument === '-' ? await readStdin() : argument;
  const turnEnded = new AbortController();
  const isPending = ({ id }: { id: string }): boolean => harness.approvals.pending().some((other) => other.id === id);
  await using harness: Harness = await Harness.start({
    provider: model.provider,
    workspace: workspaceFor(options),
    systemPrompt: options.system,
    access: Access[options.access](),
    actionDir: dir,
    onApproval: askTerminal(isPending, turnEnded.signal),
  });
  const turn = harness.turn(message, { session, maxOutputTokens, timeoutMs });
  process.once('SIGINT', () => turn.cancel()).once('SIGTERM', () => turn.cancel());
  await (options.json ? turn.outcome.then(printJson) : printStream(turn)).finally(() => turnEnded.abort());
}

async function readStdin(): Promise<string> {
  let text = '';
  for await (const chunk of process.stdin.setEncoding('utf8')) {
    text += chunk;
    checkMessageSize(text.length);
  }
  return text;
}

function workspaceFor({ workspace, session }: RunOptions): Workspace {
  if (workspace !== undefined) return Workspace.dir(workspace);
  if (session === undefined) return Workspace.ephemeral();
  // A folder is locked to one runtime, so each session has its own, and runs on different sessions can overlap.
  const name = createHash('sha256').update(session).digest('hex').slice(0, 32);
  const state = process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state');
  return Workspace.dir(join(state, 'rookery', 'sessions', name));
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

function printJson(value: object): void {
  console.log(printable(JSON.stringify(value)));
}
