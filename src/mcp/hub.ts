import type { Holder, Service } from '../protocol/builtin.js';
import { Catalogs } from './catalog.js';
import { Connection, type Site } from './connection.js';
import type { McpServer } from './server.js';
import { ProcessSlots } from './stdio/process-slots.js';
import { Reaper } from './stdio/reaper.js';

/** A runtime's connections. An agent reaches one only through the `McpServer` value that it was given. */
class Hub implements Service, Site {
  readonly slots = new ProcessSlots();
  readonly reaper = new Reaper();
  readonly catalogs = new Catalogs(connectionFor);
  readonly live = new Set<Connection>();
  isClosed = false;
  readonly #shared = new WeakMap<McpServer, Connection>();
  readonly #owned = new WeakMap<Holder, Map<McpServer, Connection>>();

  connection(server: McpServer, holder: Holder): Connection {
    const connections = server.perAgent ? this.#ownedBy(holder) : this.#shared;
    let connection = connections.get(server);
    if (!connection) {
      connection = new Connection(server, this);
      connections.set(server, connection);
    }
    return connection;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await closeAll(this.live);
    await this.reaper.close();
  }

  #ownedBy(holder: Holder): Map<McpServer, Connection> {
    const found = this.#owned.get(holder);
    if (found) return found;
    const connections = new Map<McpServer, Connection>();
    this.#owned.set(holder, connections);
    holder.onRemove(() => closeAll(connections.values()));
    return connections;
  }
}

function closeAll(connections: Iterable<Connection>): Promise<unknown> {
  return Promise.all(Array.from(connections, (connection) => connection.disconnect()));
}

export function connectionFor(server: McpServer, holder: Holder): Connection {
  return holder.services.get(Hub).connection(server, holder);
}
