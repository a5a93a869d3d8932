// A shop's backend, with one agent for each customer. Its settings are PORT, WORKSPACE and TOKEN_SECRET.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { sign } from 'hono/jwt';
import { Runtime, Workspace } from 'rookery';
import { provider, stopModel } from '../model.js';
import { createApp } from './app.js';
import { customers, resolveAgent } from './customers.js';

const DRAIN_MS = 20_000;
const LAST_FRAMES_MS = 1000;

const { PORT = '3000', WORKSPACE, TOKEN_SECRET } = process.env;
const secret = TOKEN_SECRET || randomBytes(32).toString('hex');

const workspace = WORKSPACE ? Workspace.dir(WORKSPACE) : Workspace.ephemeral();
const runtime = await Runtime.start({ provider, workspace, resolveAgent });
// A browser is told only a failure's code, so the cause is logged here.
runtime.events.on('turn-ended', (turn) => {
  if (turn.status === 'failed' && turn.error.code !== 'CANCELLED') console.error(turn.agentId, turn.error);
});

const server = createServer(getRequestListener(createApp(runtime, secret).fetch));
await once(server.listen(Number(PORT), '127.0.0.1'), 'listening');
process.once('SIGTERM', shutDown).once('SIGINT', shutDown);

// A real shop would give these out at sign-in.
if (!TOKEN_SECRET) for (const sub of customers.keys()) console.log(`${sub}: ${await sign({ sub }, secret)}`);
const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
console.log(`Listening on http://127.0.0.1:${port}`);

/** Running turns finish and reach their browsers. The process then ends, as nothing is left open. */
async function shutDown() {
  server.close();
  await runtime.close({ drainMs: DRAIN_MS });
  await stopModel();
  setTimeout(() => server.closeAllConnections(), LAST_FRAMES_MS).unref();
}
