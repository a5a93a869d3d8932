import { about, is, type Rules, rule } from '../protocol/options.js';

/** What the app and the server both take. */
export interface Guards {
  /** The names that it is reached by, such as `agents.example.com`. `localhost` and IP addresses always pass. */
  allowedHosts?: readonly string[] | undefined;
  /** Other sites whose pages may call it, such as `https://app.example.com`. */
  allowedOrigins?: readonly string[] | undefined;
  /** Default: 16 MiB. */
  maxBodyBytes?: number | undefined;
  /** How far a reader of `/events` may fall behind before it is dropped. Default: 8 MiB. */
  maxBacklogBytes?: number | undefined;
}

export interface AppOptions extends Guards {
  /** The bearer token. Whoever has it can use every agent, read every session and decide every approval. */
  token: string;
}

export interface Address {
  /** Default: `127.0.0.1`. */
  host?: string | undefined;
  /** Default: 7788. 0 takes a free one. */
  port?: number | undefined;
}

export interface ServeOptions extends Guards, Address {
  /** Default: the one in `tokenFile`, or else a new one. */
  token?: string | undefined;
  /** Where a token that was generated is kept, for later starts too. Only its owner can read it. */
  tokenFile?: string | undefined;
}

const STRING = { type: 'string' };

export const isToken = rule(
  'printable characters with no spaces',
  (token) => typeof token === 'string' && /^[!-~]+$/.test(token),
);

const isHostName = rule(
  `a name with no scheme or port, such as 'agents.example.com'`,
  (name) => typeof name === 'string' && /^[\w.-]+$/.test(name),
  STRING,
);

const isOrigin = rule(
  `an origin with no path, such as 'https://app.example.com'`,
  (origin) => typeof origin === 'string' && URL.parse(origin)?.origin === origin,
  STRING,
);

export const GUARD_RULES: Rules<Guards> = {
  allowedHosts: about('The names that it is reached by, besides localhost and IP addresses.', is.arrayOf(isHostName)),
  allowedOrigins: about('Other sites whose pages may call it.', is.arrayOf(isOrigin)),
  maxBodyBytes: is.integer(1),
  maxBacklogBytes: is.integer(1),
};

export const ADDRESS_RULES: Rules<Address> = { host: is.text, port: is.integer(0, 65_535) };
