import { access, constants } from 'node:fs/promises';
import { join } from 'node:path';
import type { BuiltinCall } from '../../../protocol/builtin.js';
import { RookeryError } from '../../../protocol/errors.js';
import { type Environment, trustedPath } from '../environment.js';
import type { JailKind, JailOptions } from '../options.js';
import type { View } from '../view.js';
import type { Warden } from '../warden.js';

/** One command, ready to be confined. */
export interface Order extends Pick<BuiltinCall, 'signal' | 'holder'> {
  warden: Warden;
  view: View;
  options: JailOptions;
  /** The `PATH` of a command that runs the host's programs. */
  path: string;
  /** The rest of its environment. It wins over what a jail sets. */
  env: Environment;
}

/** How to start a confined command. */
export interface Launch {
  argv: [string, ...string[]];
  env: Environment;
  /** What the program reads from descriptor 3. Unlike its arguments, other users cannot see it. */
  briefing?: string;
  /** Called once the program has gone. `wasKilled` means that it had no chance to clear up. */
  dispose?(wasKilled: boolean): unknown;
}

export type Jail = (order: Order) => Promise<Launch>;

const CONTAINER_REMEDY = 'Check that the engine runs and has the image, which is never pulled';
const REMEDIES: Record<JailKind, string> = {
  bubblewrap:
    "Install bubblewrap 0.8 or later (apt install bubblewrap) and let it make user namespaces, or set jail: { kind: 'docker', image }",
  'sandbox-exec': "It is part of macOS. Elsewhere, set jail: { kind: 'docker', image }",
  docker: CONTAINER_REMEDY,
  podman: CONTAINER_REMEDY,
};

export function noJail(kind: JailKind, cause: string): RookeryError {
  return new RookeryError(
    'JAIL_UNAVAILABLE',
    `The command was not run, because the ${kind} jail does not work here (${cause}). ${REMEDIES[kind]}. ` +
      "To run commands with no jail, give the agent sandbox: 'none'.",
  );
}

export async function findProgram(kind: JailKind, name: string, { grants }: View): Promise<string> {
  for (const folder of await trustedPath(grants)) {
    const file = join(folder, name);
    try {
      await access(file, constants.X_OK);
      return file;
    } catch {
      // It may be in the next.
    }
  }
  throw noJail(kind, `${name} is not on the PATH`);
}
