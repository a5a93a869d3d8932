import { Console } from 'node:console';
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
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
  // At the end of its input the transport would close at once, and leave calls under way unanswered.
  const input = process.stdin.pipe(new PassThrough(), { end: false });
  const transport = new StdioServerTransport(input, process.stdout, { maxBufferSize: MAX_MESSAGE_BYTES });
  // So it closes itself only when nobody reads its output, or when a message is too long.
  const closed = new Promise<void>((resolve, reject) => {
    const limit = `A message from the client was over ${inMiB(MAX_MESSAGE_BYTES)}`;
    process.stdout.once('error', () => resolve());
    transport.onclose = () => reject(new RookeryError('TOO_LARGE', `${limit}. Send less, or use 'rookery serve'.`));
  });
  await server.connect(transport);
  // Input that is still being read would keep the process alive.
  await Promise.race([ended, closed]).finally(() => process.stdin.destroy());
  await fleet.runtime.close({ drainMs: 1000 });
  await server.close();
}
