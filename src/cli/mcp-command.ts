import { Console } from 'node:console';
import { once } from 'node:events';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { RookeryError } from '../protocol/errors.js';
import { inMiB } from '../protocol/limits.js';
import { type Exposure, mcpServerFor } from '../server/mcp/server.js';
import { type FleetOptions, openFleet } from './open-fleet.js';
import { askedToStop } from './signals.js';

const MAX_MESSAGE_BYTES = 10 * 2 ** 20;

/** `rookery mcp`. It ends when its client closes its input. */
export async function mcpCommand(options: FleetOptions & { operations: Exposure }): Promise<void> {
  // Standard output is the protocol's, and a module may log.
  globalThis.console = new Console(process.stderr);
  await using fleet = await openFleet(options, { isTransient: true });
  const server = mcpServerFor(fleet.runtime, options.operations);
  const ended = Promise.race([once(process.stdin, 'end'), askedToStop(() => process.exit(1))]);
  const transport = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: MAX_MESSAGE_BYTES });
  // The transport closes itself only when a message is too long, and then reads no more.
  const overflowed = new Promise<never>((_, reject) => {
    const limit = `A message from the client was over ${inMiB(MAX_MESSAGE_BYTES)}`;
    transport.onclose = () => reject(new RookeryError('TOO_LARGE', `${limit}. Send less, or use 'rookery serve'.`));
  });
  await server.connect(transport);
  await Promise.race([ended, overflowed]);
  await fleet.runtime.close({ drainMs: 1000 });
  await server.close();
}
