import { resolve } from 'node:path';
import { refusePlainHttp } from '../access/plain-http.js';
import { LIMITS } from '../protocol/limits.js';
import { is, optionChecker, type Rules, required, rule } from '../protocol/options.js';
import { isPlainUrl } from '../protocol/plain-url.js';
import { hasCredentials } from './secrets.js';

export interface McpOptions {
  /** Its tools are named `<name>__<tool>`. */
  name: string;
  /** The only tools that agents get. A name is the server's or the model's, and `*` matches any text. Default: all. */
  allowTools?: readonly string[] | undefined;
  /** Tools that agents never get, whatever `allowTools` says. */
  denyTools?: readonly string[] | undefined;
  /** Tools that count as `read`, though the server does not mark them read-only. */
  readTools?: readonly string[] | undefined;
  /** Tools that count as `write`, whatever the server or `readTools` says. */
  writeTools?: readonly string[] | undefined;
  /** Gives each agent a connection of its own. Default: all agents that are given this value share one. */
  perAgent?: boolean | undefined;
  /** How long an unused connection stays open. Default: five minutes. */
  idleMs?: number | undefined;
  /** For the server to start, and for it to list its tools. Default: one minute. */
  startTimeoutMs?: number | undefined;
  /** For one call. Default: ten minutes. */
  timeoutMs?: number | undefined;
  /** In characters. A longer result is clipped. Default: 100,000. */
  maxResultLength?: number | undefined;
}

export interface McpStdioOptions extends McpOptions {
  /** A program's name or path. No shell reads it. */
  command: string;
  args?: readonly string[] | undefined;
  /** Variables that the server gets, besides a few harmless ones of the host's. */
  env?: Record<string, string> | undefined;
  /** Default: the host's folder. */
  cwd?: string | undefined;
}

export type McpHeaders = Record<string, string> | (() => Record<string, string> | Promise<Record<string, string>>);

export interface McpHttpOptions extends McpOptions {
  /** A Streamable HTTP endpoint. */
  url: string;
  /** A function is asked before each request. */
  headers?: McpHeaders | undefined;
  /** Lets credentials go over `http://` to a public host. */
  allowInsecureHttp?: boolean | undefined;
}

/** An MCP server and the way to reach it. It holds no secret, so it is safe to log. */
export interface McpServer {
  readonly name: string;
  readonly transport: 'stdio' | 'http';
  /** The command without its arguments, or the URL's origin. */
  readonly target: string;
  readonly allowTools: readonly string[] | undefined;
  readonly denyTools: readonly string[];
  readonly readTools: readonly string[];
  readonly writeTools: readonly string[];
  readonly perAgent: boolean;
  readonly idleMs: number;
  readonly startTimeoutMs: number;
  readonly timeoutMs: number;
  readonly maxResultLength: number;
}

export interface StdioAddress {
  transport: 'stdio';
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
}

export interface HttpAddress {
  transport: 'http';
  url: URL;
  headers: McpHeaders;
}

export type Address = StdioAddress | HttpAddress;

/** Any part of an address may be a secret. It cannot be reached from its server's value, and is dropped with it. */
const addresses = new WeakMap<McpServer, Address>();

export function addressOf(server: McpServer): Address {
  return addresses.get(server) as Address;
}

const isMcpServer = rule('made by McpServer.stdio() or McpServer.http()', (value) => addresses.has(value as McpServer));

const areServers = is.arrayOf(isMcpServer);

/** Two of one name would have tools of one name. */
export const isMcpServers = rule(`${areServers.expected}, and no two of one name`, (value) => {
  const servers = value as McpServer[];
  return areServers.test(value) && new Set(servers.map(({ name }) => name)).size === servers.length;
});

export const isHeaders = rule('an object of valid HTTP headers', (value) => {
  try {
    new Headers(value as Record<string, string>);
    return is.stringMap.test(value) && !(Symbol.iterator in (value as object));
  } catch {
    return false;
  }
});

const isArgument = rule(
  'a string with no NUL',
  (value) => typeof value === 'string' && !value.includes('\0'),
  is.string.schema,
);
const isPath = rule('a name or a path', (value) => is.text.test(value) && isArgument.test(value), is.string.schema);

const COMMON_RULES: Rules<McpOptions> = {
  // With no `__` in it and no `_` at its end, a name cannot make the same tool name as another does.
  name: required(
    rule(
      "up to 32 letters and digits, which a single '-' or '_' may join",
      (value) => typeof value === 'string' && value.length <= 32 && /^[a-z\d]+([_-][a-z\d]+)*$/i.test(value),
    ),
  ),
  allowTools: is.arrayOf(is.text),
  denyTools: is.arrayOf(is.text),
  readTools: is.arrayOf(is.text),
  writeTools: is.arrayOf(is.text),
  perAgent: is.boolean,
  idleMs: is.delay(),
  startTimeoutMs: is.delay(),
  timeoutMs: is.delay(),
  maxResultLength: is.integer(1, LIMITS.toolResultSize),
};

export const STDIO_RULES: Rules<McpStdioOptions> = {
  ...COMMON_RULES,
  command: required(isPath),
  args: is.arrayOf(isArgument),
  env: rule(
    'an object of strings, whose keys are names of variables',
    (value) =>
      is.object.test(value) &&
      Object.entries(value as object).every(([name, text]) => /^[^=\0]+$/.test(name) && isArgument.test(text)),
  ),
  cwd: isPath,
};

export const HTTP_SERVER_RULES: Rules<McpHttpOptions> = {
  ...COMMON_RULES,
  url: required(rule("an http:// or https:// URL with no user or password, which go in 'headers'", isPlainUrl.test)),
  headers: rule(
    `${isHeaders.expected}, or a function that gives one`,
    (value) => typeof value === 'function' || isHeaders.test(value),
  ),
  allowInsecureHttp: is.boolean,
};

const checkStdio = optionChecker('McpServer.stdio', STDIO_RULES);
const checkHttp = optionChecker('McpServer.http', HTTP_SERVER_RULES);

function register(options: McpOptions, target: string, address: Address): McpServer {
  const { name, allowTools, denyTools = [], readTools = [], writeTools = [], perAgent = false } = options;
  const { idleMs = 300_000, startTimeoutMs = 60_000, timeoutMs = 600_000, maxResultLength = 100_000 } = options;
  const server: McpServer = Object.freeze({
    name,
    transport: address.transport,
    target,
    allowTools: allowTools && Object.freeze([...allowTools]),
    denyTools: Object.freeze([...denyTools]),
    readTools: Object.freeze([...readTools]),
    writeTools: Object.freeze([...writeTools]),
    perAgent,
    idleMs,
    startTimeoutMs,
    timeoutMs,
    maxResultLength,
  });
  addresses.set(server, address);
  return server;
}

export const McpServer = Object.freeze({
  /** A program that Rookery starts, and talks to over its standard input and output. */
  stdio(options: McpStdioOptions): McpServer {
    checkStdio(options);
    const { command, args = [], env, cwd = '.' } = options;
    return register(options, command, {
      transport: 'stdio',
      command,
      args: [...args],
      env: { ...env },
      cwd: resolve(cwd),
    });
  },

  /** A server that speaks Streamable HTTP. */
  http(options: McpHttpOptions): McpServer {
    checkHttp(options);
    const { headers } = options;
    const url = new URL(options.url);
    const address: HttpAddress = {
      transport: 'http',
      url,
      headers: typeof headers === 'function' ? headers : { ...headers },
    };
    if (hasCredentials(address)) refusePlainHttp('McpServer.http', url, options.allowInsecureHttp);
    return register(options, url.origin, address);
  },
});
