import { BlockList, isIP } from 'node:net';
import { getProxyForUrl } from 'proxy-from-env';

function blockList(...ranges: string[]): BlockList {
  const list = new BlockList();
  for (const range of ranges) {
    const [address, bits] = range.split('/') as [string, string];
    list.addSubnet(address, Number(bits), address.includes(':') ? 'ipv6' : 'ipv4');
  }
  return list;
}

const LOOPBACK = blockList('127.0.0.0/8', '0.0.0.0/32', '::1/128');
const PRIVATE = blockList(
  '10.0.0.0/8',
  '172.16.0.0/12',
  '192.168.0.0/16',
  '169.254.0.0/16',
  '100.64.0.0/10',
  'fc00::/7',
  'fe80::/10',
);

/** Names that public DNS never resolves: one with no dot, as containers have, or one under a reserved suffix. */
const PRIVATE_NAME = /^[^.]+$|\.(local|internal|lan|svc|home\.arpa)\.?$/;

function matches(hostname: string, addresses: BlockList, names: RegExp): boolean {
  const address = hostname.replace(/^\[|\]$/g, '');
  const version = isIP(address);
  return version ? addresses.check(address, version === 6 ? 'ipv6' : 'ipv4') : names.test(hostname);
}

function isLoopbackHost(hostname: string): boolean {
  return matches(hostname, LOOPBACK, /(^|\.)localhost\.?$/);
}

/** Whether a URL's hostname is this machine, or can only be on a private network. Nothing is looked up. */
export function isPrivateHost(hostname: string): boolean {
  return isLoopbackHost(hostname) || matches(hostname, PRIVATE, PRIVATE_NAME);
}

/** The proxy that the environment names for `url`. Plain HTTP to this machine never goes through one. */
export function proxyFor(url: URL): string | undefined {
  if (url.protocol === 'http:' && isLoopbackHost(url.hostname)) return undefined;
  return getProxyForUrl(url.href) || undefined;
}
