import type { MessagePort } from 'node:worker_threads';
import { asRookeryError } from '../../protocol/errors.js';
import type { Store } from '../../protocol/store.js';
import { StoreClient } from '../../store/client.js';
import { ephemeralFolder, type Folder, lastingFolder } from './folder.js';
import { homeDirIn, removeHome } from './home.js';
import { Leases, leasesByStore } from './leases.js';
import { Replica } from './replica.js';
import { hostStoreServer, type StoreServer, ThreadStoreServer } from './store-server.js';
import type { Workspace } from './workspace.js';

export interface OpenWorkspace {
  /** Absolute. Undefined when stateless. */
  readonly dir: string | undefined;
  readonly isEphemeral: boolean;
  /** For the supervisor's own calls, which get coded errors and a deadline. */
  readonly store: Store;
  /** Set when stateless, since other runtimes may be using the same store. */
  readonly replica?: Replica;
  /** Only a path: nothing is created. */
  homeDir(agentId: string): string | undefined;
  /**
   * `deliver` gets a port for a shard's `StoreClient`: now or soon, and again whenever the store thread is replaced.
   * `close` is the fence, after which nothing sent on those ports takes effect. It never rejects or hangs.
   */
  connect(deliver: (port: MessagePort) => void): { close(): Promise<void> };
  /** Erases the agent's stored data and its home folder, except for any of `spare` that lies in it or holds it. */
  purge(agentId: string, spare: readonly string[]): Promise<void>;
  /** Waits for calls in flight. It is idempotent, and leaves a host's store open. */
  close(): Promise<void>;
}

/** `onStoreRestart` is told each time that the store thread dies, or its replacement fails to start. */
export async function openWorkspace(
  workspace: Workspace,
  onStoreRestart: (reason: string) => void,
): Promise<OpenWorkspace> {
  if (workspace.kind === 'stateless') return openStateless(workspace.store, workspace.leaseMs);
  const folder = workspace.kind === 'dir' ? lastingFolder(workspace.path) : ephemeralFolder();
  const server = new ThreadStoreServer(folder, onStoreRestart);
  try {
    await server.start();
  } catch (thrown) {
    await folder.release();
    throw asRookeryError(thrown, 'STORE_FAILED', 'The store thread did not start');
  }
  folder.claim();
  return assemble(server, folder);
}

function openStateless(store: Store, leaseMs: number | undefined): OpenWorkspace {
  const leases = new Leases();
  const workspace = assemble(hostStoreServer(store, leases));
  leasesByStore.set(workspace.store, leases);
  return { ...workspace, replica: new Replica(workspace.store, leaseMs) };
}

function assemble(server: StoreServer, folder?: Folder): OpenWorkspace {
  const store = new StoreClient();
  server.connect((port) => store.connect(port));
  const purges = new Set<Promise<void>>();
  let closed: Promise<void> | undefined;

  async function erase(agentId: string, spare: readonly string[]): Promise<void> {
    await store.purge(agentId);
    if (!folder) return;
    await removeHome(folder.dir, agentId, spare).catch((thrown) => {
      throw asRookeryError(thrown, 'STORE_FAILED', `Cannot remove the home folder of '${agentId}'`);
    });
  }

  async function close(): Promise<void> {
    await Promise.allSettled([store.close(), ...purges]);
    await server.close();
    await folder?.release().catch((thrown) => {
      throw asRookeryError(thrown, 'STORE_FAILED', `Cannot clear up the workspace ${folder.dir}`);
    });
  }

  return {
    dir: folder?.dir,
    isEphemeral: folder?.ephemeral ?? false,
    store,
    homeDir: (agentId) => folder && homeDirIn(folder.dir, agentId),
    connect: (deliver) => server.connect(deliver),
    purge(agentId, spare) {
      const purge = erase(agentId, spare).finally(() => purges.delete(purge));
      purges.add(purge);
      return purge;
    },
    close: () => (closed ??= close()),
  };
}
