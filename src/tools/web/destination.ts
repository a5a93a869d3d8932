import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { isPublicAddress } from '../../access/network.js';

function refusal({ host }: URL): Error {
  return new Error(`Access denied: ${host} is not on the public internet. The host can allow it in web.allowHosts.`);
}

function isAllowed({ hostname, port, protocol }: URL, allowHosts: readonly string[]): boolean {
  return allowHosts.some((host) => {
    const allowed = new URL(`${protocol}//${host}`);
    return allowed.hostname === hostname && (allowed.port === port || !/:\d+$/.test(host));
  });
}

/**
 * The `lookup` with which to connect to `url`; it throws if the URL is refused as it stands. The addresses that are
 * checked are the ones that the socket gets, so a name cannot answer one way to the check and another to the connection.
 */
export function guardedLookup(url: URL, allowHosts: readonly string[]): LookupFunction | undefined {
  if (url.protocol !== 'http:' && url.protocol !== 'https:') {
    throw new Error(`Only http and https URLs can be fetched, not ${url.protocol}`);
  }
  if (isAllowed(url, allowHosts)) return undefined;
  // A socket looks nothing up for an address.
  const literal = url.hostname.replace(/^\[|\]$/g, '');
  if (isIP(literal) && !isPublicAddress(literal)) throw refusal(url);

  return (hostname, options, callback) =>
    lookup(hostname, { ...options, all: true }, (error, addresses) => {
      if (error) return callback(error, []);
      const open = addresses.filter(({ address }) => isPublicAddress(address));
      if (!open[0]) callback(refusal(url), []);
      else if (options.all) callback(null, open);
      else callback(null, open[0].address, open[0].family);
    });
}
