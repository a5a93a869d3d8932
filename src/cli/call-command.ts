import { text } from 'node:stream/consumers';
import { messageOf, RookeryError } from '../protocol/errors.js';
import { printable } from '../protocol/printable.js';
import { badUsage, printJsonFailure } from './exit.js';
import type { FleetOptions } from './open-fleet.js';
import { present } from './present.js';
import { readAddress, readToken } from './server-files.js';

export interface CallOptions extends FleetOptions {
  url?: string;
  params?: string;
  json?: boolean;
}

/** These need the process to go on after they have answered. */
const ONLY_ON_A_SERVER = ['turn.start', 'turn.steer', 'turn.cancel', 'approval.decide'];

async function paramsOf({ params = '{}' }: CallOptions): Promise<object> {
  try {
    const parsed = JSON.parse(params === '-' ? await text(process.stdin) : params);
    if (typeof parsed === 'object' && parsed !== null) return parsed;
    throw new Error('it is not an object');
  } catch (thrown) {
    throw badUsage(`--params must be a JSON object, or - to read one from standard input: ${messageOf(thrown)}.`);
  }
}

async function callServer(url: string, token: string | undefined, method: string, params: object): Promise<unknown> {
  if (!token) throw badUsage(`Set ROOKERY_TOKEN to the token of ${url}.`);
  return (await import('./remote-call.js')).remoteCall(url, token, method, params);
}

/** The server of this workspace is called if it has one, since it holds the workspace's lock. */
async function call(method: string, params: object, options: CallOptions): Promise<unknown> {
  const givenToken = process.env.ROOKERY_TOKEN;
  if (options.url && givenToken) return callServer(options.url, givenToken, method, params);

  const [{ Config }, { openFleet, workspaceOf }] = await Promise.all([
    import('../config/config.js'),
    import('./open-fleet.js'),
  ]);
  const config = await Config.read(options.config);
  const workspace = workspaceOf(config, options);
  const address = workspace && readAddress(workspace);
  const ownToken = (): string | undefined => givenToken || config.server.token || readToken(workspace);
  if (options.url) {
    // A token that the user did not name goes only to the server that it belongs to.
    const isOwn =
      address &&
      URL.canParse(options.url) &&
      new URL(options.url.replace('//localhost', '//127.0.0.1')).origin === address;
    return callServer(options.url, isOwn ? ownToken() : undefined, method, params);
  }

  const opened = await openFleet(options, { needsNoModel: method !== 'turn.run' }).catch((error: RookeryError) => {
    if (error.code === 'WORKSPACE_LOCKED' && address) return address;
    throw error;
  });
  if (typeof opened === 'string') return callServer(opened, ownToken(), method, params);
  await using fleet = opened;
  if (ONLY_ON_A_SERVER.includes(method)) throw badUsage(`${method} needs a running server. Name one with --url.`);
  return await (await import('./local-call.js')).localCall(fleet.runtime, method, params);
}

/** `rookery call`, and each operation's own subcommand, which gives `named` from its flags and prints for a person. */
export async function callCommand(method: string, options: CallOptions, named?: object): Promise<void> {
  const given = await paramsOf(options);
  try {
    const result = await call(method, named ? { ...given, ...named } : given, options);
    console.log(
      printable(named && !options.json ? present(result) : JSON.stringify(result, null, options.json ? 0 : 2)),
    );
  } catch (error) {
    if (options.json && error instanceof RookeryError) printJsonFailure(error);
    throw error;
  }
}
