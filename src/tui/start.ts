import type { Runtime } from '../index.js';
import { invalidOption, is, optionChecker } from '../protocol/options.js';
import { App } from './app.js';
import { Conversation, MESSAGES_AT_FIRST } from './conversation.js';
import { checkTerminal, Screen } from './screen.js';

export interface TuiOptions {
  /** The agent to talk to first. Default: the oldest. */
  agent?: string | undefined;
  /** The session to continue, or to start under this id. Default: a new one. */
  session?: string | undefined;
  /** Closes the client, as if the person had quit. */
  signal?: AbortSignal | undefined;
}

const WHERE = 'startTui';
const checkOptions = optionChecker<TuiOptions>(WHERE, { agent: is.text, session: is.text, signal: is.signal });

/**
 * Takes over the process's terminal, and resolves once the person has quit and the terminal is as it was. The turns
 * that they started are cancelled. The runtime stays open.
 */
export async function startTui(runtime: Runtime, options: TuiOptions = {}): Promise<void> {
  checkOptions(options);
  checkTerminal();
  const { session, signal } = options;
  const agent = options.agent === undefined ? runtime.agents().next().value : await runtime.loadAgent(options.agent);
  if (!agent) throw invalidOption(WHERE, `the runtime has no agent. Register one, or name one to load with 'agent'.`);
  const stored = session === undefined ? [] : await agent.sessions.messages(session, { last: MESSAGES_AT_FIRST });
  if (signal?.aborted) return;

  const screen = new Screen();
  await using app = new App(runtime, screen, new Conversation(agent, session, screen.redraw, stored));
  await screen.show(app, signal);
}
