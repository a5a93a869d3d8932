import type { SecureContext } from 'node:tls';
import type { buildConnector as Connect } from 'undici';
import buildConnector from 'undici/lib/core/connect.js';

/** One context serves all of a pool's connections: Node would otherwise make one for each. */
function trusting(ca: string | undefined): SecureContext {
  const tls = process.getBuiltinModule('node:tls');
  if (!ca) return tls.createSecureContext();
  return tls.createSecureContext({ ca: [...tls.getCACertificates(), ca] });
}

/** How sockets to an origin are opened. */
export function connectorFor(origin: string, proxyUrl: string | undefined, ca: string | undefined): Connect.connector {
  const usesTls = origin.startsWith('https:') || /^https:/i.test(proxyUrl ?? '');
  // The pool lends each connection to one request, and ends a request by closing it. HTTP/2 would only add cost.
  const direct = buildConnector({ allowH2: false, ...(usesTls && { secureContext: trusting(ca) }) });
  if (!proxyUrl) return direct;
  return (target, callback) => {
    import('./proxy.js')
      .then(({ connectThrough }) => connectThrough(new URL(proxyUrl), direct, target, callback))
      .catch((error) => callback(error, null));
  };
}
