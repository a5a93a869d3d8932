import { is, optionChecker } from '../protocol/options.js';
import { serve } from '../server/serve.js';
import { type FleetOptions, openFleet } from './open-fleet.js';
import { forgetAddress, noteAddress, tokenFileOf } from './server-files.js';
import { askedToStop } from './signals.js';

interface ServeFlags extends FleetOptions {
  host?: string;
  port?: number;
  allowHost?: string[];
  allowOrigin?: string[];
  drainMs?: number;
}

/** `rookery serve`. */
export async function serveCommand(flags: ServeFlags): Promise<void> {
  optionChecker('serve', { '--drain-ms': is.delay(0) })({ '--drain-ms': flags.drainMs });
  await using fleet = await openFleet(flags, { isServer: true });
  const { runtime, config, workspace } = fleet;
  const declared = config.server;
  const token = process.env.ROOKERY_TOKEN || declared.token;
  const tokenFile = tokenFileOf(workspace);
  const server = await serve(runtime, {
    ...declared,
    host: flags.host ?? declared.host,
    port: flags.port ?? declared.port,
    allowedHosts: flags.allowHost ?? declared.allowedHosts,
    allowedOrigins: flags.allowOrigin ?? declared.allowedOrigins,
    token,
    tokenFile,
  });
  if (workspace) noteAddress(workspace, server.url);
  const asked = askedToStop(() => void runtime.close({ drainMs: 0 }));
  console.log(server.url);
  console.error(`Serving at ${server.url}, with ${token ? 'the token that you gave' : `the token in ${tokenFile}`}.`);

  await asked;
  if (workspace) forgetAddress(workspace);
  console.error('Draining. Send the signal again to stop at once.');
  await runtime.close({ drainMs: flags.drainMs });
}
