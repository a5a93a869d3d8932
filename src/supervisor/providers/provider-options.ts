import { refusePlainHttp } from '../../access/plain-http.js';
import type { Deadlines, Endpoint } from '../../protocol/endpoint.js';
import { CREDENTIAL_NAME } from '../../protocol/masking.js';
import { either, invalidOption, is, nested, type Rules, required, rule } from '../../protocol/options.js';
import type { Price } from '../../protocol/usage.js';
import type { RateLimit } from '../traffic/lane.js';
import type { Generate } from './custom-model.js';
import { type ApiKey, keyring } from './keyring.js';
import type { Provider } from './provider.js';

export interface CommonOptions {
  model: string;
  /** What outcomes call this provider. Default: the host of `baseUrl`, or `custom`. */
  name?: string | undefined;
  /** How often one model call is tried again after a passing fault. Default: 4. */
  maxRetries?: number | undefined;
  /** Tried in order when this provider fails. */
  fallbacks?: readonly Provider[] | undefined;
  /** For the whole fleet, and for each model. Default: none, until the endpoint pushes back. `false`: none even then. */
  rateLimit?: RateLimit | false | undefined;
  price?: Price | undefined;
  /** The model's window. Default: learnt from the server's first overflow error. */
  contextTokens?: number | undefined;
  timeouts?: Partial<Deadlines> | undefined;
}

export interface ProviderOptions extends CommonOptions {
  /** The API root, such as `https://api.openai.com/v1`. */
  baseUrl: string;
  /** A function is asked before each request. With no key, none is sent: the environment is never read for one. */
  apiKey?: ApiKey | undefined;
  headers?: Record<string, string> | undefined;
  query?: Record<string, string> | undefined;
  /** Merged into every request's body. */
  extraBody?: Record<string, unknown> | undefined;
  /** A proxy's URL, or `false` for none. Default: from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. */
  proxy?: string | false | undefined;
  /** PEM certificates to trust besides Node's own. */
  ca?: string | undefined;
  /** Lets a key go over plain HTTP to a public host. */
  allowInsecureHttp?: boolean | undefined;
}

export interface AzureOptions extends ProviderOptions {
  /** With one, requests go to the deployment named by `model`. Without, they go to `/openai/v1`. */
  apiVersion?: string | undefined;
  /** Default: `chat`. */
  api?: Endpoint['wire'] | undefined;
}

export interface CustomOptions extends CommonOptions {
  generate: Generate;
}

export const isProvider = rule('made by Provider.openaiCompatible() or one of its siblings', keyring.has);

function isHttpUrl(value: unknown): boolean {
  return typeof value === 'string' && URL.canParse(value) && /^https?:$/.test(new URL(value).protocol);
}

function areHeaders(headers: unknown): boolean {
  // Importing `node:http` as a module reads all its getters, and so loads Node's whole WebSocket client.
  const { validateHeaderName, validateHeaderValue } = process.getBuiltinModule('node:http');
  try {
    for (const [name, value] of Object.entries(headers as Record<string, string>)) {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    }
    return is.stringMap.test(headers);
  } catch {
    return false;
  }
}

const perMinute = rule('a number above 0', (value) => typeof value === 'number' && value > 0, {
  type: 'number',
  exclusiveMinimum: 0,
});

const rateLimit = nested<RateLimit>('rateLimit', {
  requestsPerMinute: perMinute,
  tokensPerMinute: perMinute,
  maxConcurrent: is.limit,
});

export const COMMON_RULES: Rules<CommonOptions> = {
  model: required(is.text),
  name: is.text,
  maxRetries: is.integer(0),
  fallbacks: is.arrayOf(isProvider),
  rateLimit: either(rateLimit, is.false),
  contextTokens: is.integer(256),
  price: nested<Price>('price', {
    inputPerMTok: required(is.number(0)),
    outputPerMTok: required(is.number(0)),
    cachedInputPerMTok: is.number(0),
  }),
  timeouts: nested<Deadlines>('timeouts', { firstTokenMs: is.delay(), silenceMs: is.delay(), totalMs: is.delay() }),
};

export const HTTP_RULES: Rules<ProviderOptions> = {
  ...COMMON_RULES,
  baseUrl: required(rule('an http:// or https:// URL', isHttpUrl, is.string.schema)),
  apiKey: rule(
    'a key of printable characters, or a function that gives one',
    (key) => typeof key === 'function' || (is.text.test(key) && /^[ -~]+$/.test((key as string).trim())),
  ),
  headers: rule('an object of valid HTTP headers', areHeaders),
  query: is.stringMap,
  extraBody: is.jsonObject,
  proxy: rule('an http:// or https:// URL, or false', (value) => value === false || isHttpUrl(value)),
  ca: rule('the text of PEM certificates', (pem) => typeof pem === 'string' && pem.includes('-----BEGIN ')),
  allowInsecureHttp: is.boolean,
};

export const AZURE_RULES: Rules<AzureOptions> = {
  ...HTTP_RULES,
  apiVersion: is.text,
  api: is.oneOf('chat', 'responses'),
};

export function checkUrl(
  where: string,
  url: URL,
  { apiKey, headers, query, allowInsecureHttp }: ProviderOptions,
): void {
  if (url.username || url.password) {
    throw invalidOption(where, `'baseUrl' must not hold credentials. Pass them in 'apiKey' or 'headers'.`);
  }
  const route = /\/(chat\/completions|responses)\/*$/.exec(url.pathname);
  if (route) throw invalidOption(where, `'baseUrl' is the API root. Leave '/${route[1]}' off its end.`);

  const names = [...Object.keys({ ...headers, ...query }), ...url.searchParams.keys()];
  if (apiKey !== undefined || names.some((name) => CREDENTIAL_NAME.test(name)))
    refusePlainHttp(where, url, allowInsecureHttp);
}
