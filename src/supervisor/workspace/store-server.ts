import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { messageOf } from '../../protocol/errors.js';
import type { Store } from '../../protocol/store.js';
import { settlesInTime } from '../../store/calls.js';
import { checkedStore } from '../../store/host-store.js';
import { type Connection, serveStore } from '../../store/serve.js';
import type { StoreFolder } from '../../store/thread.js';
import type { Leases } from './leases.js';
import { StoreWorker } from './store-worker.js';

export type Deliver = (port: MessagePort) => void;

/** Hands out ports to a store. No `close` here rejects or hangs. */
export interface StoreServer {
  connect(deliver: Deliver): Connection;
  /** Fences every connection. */
  close(): Promise<void>;
}

/** Serves a host's own store from this thread. */
export function hostStoreServer(hostStore: Store, leases: Leases): StoreServer {
  const store = leases.guard(checkedStore(hostStore));
  const connections = new Set<Connection>();
  return {
    connect(deliver) {
      const { port1, port2 } = new MessageChannel();
      const served = serveStore(port1, store);
      const connection = {
        async close() {
          await settlesInTime(served.close());
          connections.delete(connection);
        },
      };
      connections.add(connection);
      deliver(port2);
      return connection;
    },
    async close() {
      await Promise.all(Array.from(connections, (connection) => connection.close()));
    },
  };
}

const FIRST_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 2000;
/** A thread that lasts this long is replaced at once. */
const STEADY_MS = 10_000;

/** Serves SQLite from the store thread, and replaces that thread when it dies. */
export class ThreadStoreServer implements StoreServer {
  readonly #folder: StoreFolder;
  readonly #onRestart: (reason: string) => void;
  readonly #clients = new Map<number, Deliver>();
  #nextId = 0;
  /** The newest thread, which may be starting or dead. */
  #worker: StoreWorker | undefined;
  #serving = false;
  #backoffMs = 0;
  #restart: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(folder: StoreFolder, onRestart: (reason: string) => void) {
    this.#folder = folder;
    this.#onRestart = onRestart;
  }

  async start(): Promise<void> {
    const worker = new StoreWorker();
    this.#worker = worker;
    await worker.open(this.#folder);
    if (this.#closed) return;
    this.#serving = true;
    const startedAt = performance.now();
    void worker.exited.then((reason) => {
      this.#serving = false;
      if (performance.now() - startedAt >= STEADY_MS) this.#backoffMs = 0;
      this.#replace(reason);
    });
    for (const [id, deliver] of [...this.#clients]) deliver(worker.serve(id));
  }

  connect(deliver: Deliver): Connection {
    const id = this.#nextId++;
    this.#clients.set(id, deliver);
    if (this.#serving && this.#worker) deliver(this.#worker.serve(id));
    return {
      close: async () => {
        this.#clients.delete(id);
        if (this.#serving) await this.#worker?.fence(id);
      },
    };
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#restart);
    await this.#worker?.stop();
  }

  #replace(reason: string): void {
    if (this.#closed) return;
    const restart = () => this.start().catch((thrown) => this.#replace(messageOf(thrown)));
    this.#restart = setTimeout(restart, this.#backoffMs).unref();
    this.#backoffMs = Math.min(this.#backoffMs * 2 || FIRST_BACKOFF_MS, MAX_BACKOFF_MS);
    this.#onRestart(reason);
  }
}
