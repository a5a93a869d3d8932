import { startTui } from '../tui/index.js';
import { checkTerminal } from '../tui/screen.js';
import { EXIT } from './exit.js';
import { type FleetOptions, openFleet } from './open-fleet.js';
import { askedToStop } from './signals.js';

interface TuiFlags extends FleetOptions {
  agent?: string;
  session?: string;
}

/** How long turns that the person did not start, such as a peer's, may go on once the screen has closed. */
const DRAIN_MS = 1000;

/** `rookery tui`. */
export async function tuiCommand(flags: TuiFlags): Promise<void> {
  // Before the fleet is opened, so that a mistake in a script leaves no workspace behind.
  checkTerminal();
  await using fleet = await openFleet(flags);
  const stopped = new AbortController();
  void askedToStop(() => process.exit(EXIT.failure)).then(() => stopped.abort());
  process.on('SIGHUP', () => stopped.abort());
  const isDescribedByFlags = (flags.system ?? flags.dir ?? flags.access) !== undefined;
  const agent = isDescribedByFlags ? 'default' : flags.agent;
  await startTui(fleet.runtime, { agent, session: flags.session, signal: stopped.signal });
  await fleet.runtime.close({ drainMs: DRAIN_MS });
}
