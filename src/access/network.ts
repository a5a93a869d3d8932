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
/** Neither private nor a host on the internet: special uses, multicast, tunnels to IPv4, and Azure's platform address. */
const RESERVED = blockList(
  '0.0.0.0/8',
  '168.63.129.16/32',
  '192.0.0.0/24',
  '192.0.2.0/24',
  '198.18.0.0/15',
  '198.51.100.0/24',
  '203.0.113.0/24',
  '224.0.0.0/3',
  '2001::/23',
  '2001:db8::/32',
  '2002::/16',
);
const GLOBAL_IPV6 = blockList('2000::/3');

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

/** Whether an IP address belongs to the public internet. An IPv6 address that wraps an IPv4 one never does. */
export function isPublicAddress(address: string): boolean {
  const family = isIP(address) === 4 ? 'ipv4' : 'ipv6';
  if (family === 'ipv6' && !GLOBAL_IPV6.check(address, family)) return false;
  return ![LOOPBACK, PRIVATE, RESERVED].some((list) => list.check(address, family));
}

/** The proxy that the environment names for `url`. Plain HTTP to this machine never goes through one. */
export function proxyFor(url: URL): string | undefined {
  if (url.protocol === 'http:' && isLoopbackHost(url.hostname)) return undefined;
  return getProxyForUrl(url.href) || undefined;
}
