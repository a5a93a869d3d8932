import type { Socket } from 'node:net';
import type { buildConnector as Connect } from 'undici';
import Client from 'undici/lib/dispatcher/client.js';
import { proxyAuthorization } from './secrets.js';

const TUNNEL_TIMEOUT_MS = 30_000;

/**
 * Opens a socket by way of a proxy. For HTTPS that is a tunnel, so the proxy sees neither key nor text. For plain
 * HTTP it is a socket to the proxy itself, which forwards each request: most allow no tunnel to such ports.
 */
export function connectThrough(
  proxy: URL,
  direct: Connect.connector,
  target: Connect.Options,
  callback: Connect.Callback,
): void {
  if (target.protocol !== 'https:') {
    const { host, hostname, protocol, port } = proxy;
    direct({ host, hostname: hostname.replace(/^\[|\]$/g, ''), protocol, port }, callback);
    return;
  }
  const authority = target.port ? `${target.host}` : `${target.host}:443`;
  const headers = { host: authority, 'proxy-authorization': proxyAuthorization(proxy) };
  // undici would take the name for TLS from the host header, which here is the target's and not the proxy's.
  const connect: Connect.connector = (options, done) => direct({ ...options, servername: undefined }, done);
  const client = new Client(proxy.origin, { connect, headersTimeout: TUNNEL_TIMEOUT_MS });
  const fail = (message: string, details: object) => {
    // With its own code, undici would take a closed socket for one worth opening again, without end.
    callback(Object.assign(new Error(message), details), null);
  };
  client.dispatch(
    { method: 'CONNECT', path: authority, headers },
    {
      onRequestStart() {},
      onRequestUpgrade(_controller, status, _headers, socket) {
        if (status >= 200 && status < 300) return direct({ ...target, httpSocket: socket as Socket }, callback);
        socket.on('error', () => {}).destroy();
        fail(`the proxy refused the tunnel with status ${status}`, { code: 'PROXY_REFUSED', status });
      },
      onResponseError(_controller, { message, code }: NodeJS.ErrnoException) {
        fail(`no tunnel through the proxy: ${message}`, { code: code?.startsWith('UND_') ? 'PROXY_FAILED' : code });
      },
    },
  );
}
