import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { messageOf } from '../../protocol/errors.js';
import { ChannelError } from '../channel.js';

export interface Listener {
  url: string;
  close(): Promise<unknown>;
}

const REQUEST_TIMEOUT_MS = 30_000;

export async function listen(
  handle: (request: Request) => Promise<Response>,
  port: number,
  host: string,
): Promise<Listener> {
  const server = createServer(
    { requestTimeout: REQUEST_TIMEOUT_MS },
    getRequestListener(handle, { overrideGlobalObjects: false }),
  );
  try {
    await once(server.listen(port, host), 'listening');
  } catch (thrown) {
    throw new ChannelError(`${messageOf(thrown)}. Choose another 'port' or 'host'.`);
  }
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${isIPv6(bound.address) ? `[${bound.address}]` : bound.address}:${bound.port}/`,
    close() {
      server.close().closeAllConnections();
      return once(server, 'close');
    },
  };
}
