import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../../protocol/errors.js';
import { invalidOption, is, isObject, optionChecker } from '../../protocol/options.js';
import type { Store } from '../../protocol/store.js';
import { STORE_METHODS } from '../../store/host-store.js';

/** Where a runtime keeps sessions and agents' folders. Nothing is opened until the runtime starts. */
export type Workspace =
  | { readonly kind: 'ephemeral' }
  | { readonly kind: 'dir'; readonly path: string }
  | { readonly kind: 'stateless'; readonly store: Store; readonly leaseMs?: number | undefined };

export interface StatelessOptions {
  /** How long this runtime may be silent before other replicas take over its open turns. The default is 15 s. */
  leaseMs?: number | undefined;
}

const checkStateless = optionChecker<StatelessOptions>('Workspace.stateless', { leaseMs: is.delay(500) });

function isPath(value: unknown): value is string {
  return is.text.test(value) && !(value as string).includes('\0');
}

function missingMethods(store: unknown): string[] {
  return STORE_METHODS.filter((method) => !isObject(store) || typeof store[method] !== 'function');
}

function pathOfUrl(url: string | URL): string {
  try {
    return fileURLToPath(url);
  } catch (thrown) {
    throw invalidOption('Workspace.dir', `the URL must name a local folder. ${messageOf(thrown)}.`);
  }
}

export const Workspace = Object.freeze({
  /** A private temporary folder, removed when the runtime closes. */
  ephemeral(): Workspace {
    return Object.freeze({ kind: 'ephemeral' });
  },

  /** A folder that outlives the process, made if it is missing. One runtime at a time may have it open. */
  dir(path: string | URL): Workspace {
    const isUrl = path instanceof URL || (typeof path === 'string' && path.startsWith('file://'));
    const given = isUrl ? pathOfUrl(path) : path;
    if (!isPath(given)) throw invalidOption('Workspace.dir', "the path must be a folder's path, or a file URL.");
    return Object.freeze({ kind: 'dir', path: resolve(given) });
  },

  /** The host's own store, and nothing on disk. The host opens and closes it. */
  stateless(store: Store, options: StatelessOptions = {}): Workspace {
    checkStateless(options);
    const missing = missingMethods(store);
    if (missing.length > 0) {
      throw invalidOption('Workspace.stateless', `the store must implement Store, and lacks ${missing.join(', ')}.`);
    }
    return Object.freeze({ kind: 'stateless', store, leaseMs: options.leaseMs });
  },
});

export function isWorkspace(value: unknown): value is Workspace {
  if (!isObject(value)) return false;
  if (value.kind === 'dir') return isPath(value.path);
  if (value.kind === 'stateless') return missingMethods(value.store).length === 0;
  return value.kind === 'ephemeral';
}
