import type { Equipment, Holder } from '../protocol/builtin.js';
import { connectionFor } from './hub.js';
import type { McpServer } from './server.js';

/** The server's tools, for one turn. While its list is unchanged they are the same objects, and nothing is sent to it. */
export function equipMcp(server: McpServer, holder: Holder, signal: AbortSignal): Promise<Equipment> {
  return connectionFor(server, holder).catalog(signal);
}
