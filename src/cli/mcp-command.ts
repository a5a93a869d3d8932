import { Console } from 'node:console';
import { once } from 'node:events';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { type Exposure, mcpServerFor } from '../server/mcp/server.js';
import { type FleetOptions, openFleet } from './open-fleet.js';
import { askedToStop } from './signals.js';

/** `rookery mcp`. It ends when its client closes its input. */
export async function mcpCommand(options: FleetOptions & { operations: Exposure }): Promise<void> {
  // Standard output is the protocol's, and a module may log.
  globalThis.console = new Console(process.stderr);
  await using fleet = await openFleet(options, { isTransient: true });
  const server = mcpServerFor(fleet.runtime, options.operations);
  const ended = Promise.race([once(process.stdin, 'end'), askedToStop(() => process.exit(1))]);
  await server.connect(new StdioServerTransport());
  await ended;
  await fleet.runtime.close({ drainMs: 1000 });
  await server.close();
}
