import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** What a server leaves on disk, so that the same user's commands can reach it. */

const ADDRESS_FILE = 'server-url';

export function stateDir(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'rookery');
}

export function tokenFileOf(workspace: string | undefined): string {
  return join(workspace ?? stateDir(), 'token');
}

export function noteAddress(workspace: string, url: string): void {
  writeFileSync(join(workspace, ADDRESS_FILE), url);
}

/** Only for whoever holds the workspace's lock. A server that was killed leaves its address, which others may now have. */
export function forgetAddress(workspace: string): void {
  rmSync(join(workspace, ADDRESS_FILE), { force: true });
}

function textOf(file: string): string | undefined {
  try {
    return readFileSync(file, 'utf8').trim();
  } catch {
    return undefined;
  }
}

export function readAddress(workspace: string): string | undefined {
  return textOf(join(workspace, ADDRESS_FILE));
}

export function readToken(workspace: string | undefined): string | undefined {
  return textOf(tokenFileOf(workspace));
}
