import { messageOf, RookeryError } from '../protocol/errors.js';
import { printable } from '../protocol/printable.js';
import { badUsage, printJsonFailure } from './exit.js';
import type { FleetOptions } from './open-fleet.js';
import { present } from './present.js';
import { forgetAddress, readAddress, readToken } from './server-files.js';
import { readStdin } from './stdin.js';

export interface CallOptions extends FleetOptions {
  url?: string;
  params?: string;
  json?: boolean;
}

/** These need the process to go on after they have answered. */
const ONLY_ON_A_SERVER = ['turn.start', 'turn.steer', 'turn.cancel', 'approval.decide'];
const RUN_A_MODEL = ['turn.run', 'turn.start'];

async function paramsOf({ params = '{}' }: CallOptions): Promise<object> {
  const json = params === '-' ? await readStdin() : params;
  try {
    const parsed = JSON.parse(json);
    if (typeof parsed === 'object' && parsed !== null) return parsed;
    throw new Error('it is not an object');
  } catch (thrown) {
    throw badUsage(`--params must be a JSON object, or - to read one from standard input: ${messageOf(thrown)}.`);
  }
}

/** The address of the server that has the workspace open. Only the lock tells whether it still runs. */
async function serverOn(workspace: string | undefined): Promise<string | undefined> {
  const address = workspace && readAddress(workspace);
  if (!address) return undefined;
  const { Runtime, Workspace } = await import('../index.js');
  try {
    await using _runtime = await Runtime.start({ workspace: Workspace.dir(workspace) });
    forgetAddress(workspace);
    return undefined;
  } catch (error) {
    if ((error as RookeryError).code === 'WORKSPACE_LOCKED') return address;
    throw error;
  }
}

/** The server that was named, or else the workspace's own, if it has one. */
async function findServer(options: CallOptions): Promise<{ url: string; token: string | undefined } | undefined> {
  const givenToken = process.env.ROOKERY_TOKEN;
  if (options.url && givenToken) return { url: options.url, token: givenToken };

  const [{ Config }, { workspaceOf }] = await Promise.all([import('../config/config.js'), import('./open-fleet.js')]);
  const config = await Config.read(options.config);
  const workspace = workspaceOf(config, options);
  const address = await serverOn(workspace);
  const url = options.url || address;
  if (!url) return undefined;
  // A token that the user did not name goes only to the server that it belongs to.
  const isOwn = URL.canParse(url) && new URL(url.replace('//localhost', '//127.0.0.1')).origin === address;
  return { url, token: url === address || isOwn ? givenToken || config.token || readToken(workspace) : undefined };
}

async function call(method: string, params: object, options: CallOptions): Promise<unknown> {
  const server = await findServer(options);
  if (server) {
    const { url, token } = server;
    if (RUN_A_MODEL.includes(method) && (options.mock || options.baseUrl || options.model || options.provider))
      throw badUsage(`This call goes to ${url}, which uses its own models. Leave out the flags that choose one.`);
    if (!token) throw badUsage(`Set ROOKERY_TOKEN to the token of ${url}.`);
    return (await import('./remote-call.js')).remoteCall(url, token, method, params);
  }
  if (ONLY_ON_A_SERVER.includes(method)) throw badUsage(`${method} needs a running server. Name one with --url.`);
  const { openFleet } = await import('./open-fleet.js');
  await using fleet = await openFleet(options, { needsNoModel: !RUN_A_MODEL.includes(method) });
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
