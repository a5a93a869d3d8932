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

export function noteAddress(workspace: string, url: string): Disposable {
  const file = join(workspace, ADDRESS_FILE);
  writeFileSync(file, url);
  return { [Symbol.dispose]: () => rmSync(file, { force: true }) };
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
