import { validateHeaderName, validateHeaderValue } from 'node:http';
import type { Deadlines, Endpoint } from '../protocol/endpoint.js';
import { invalidOption, is, nested, optionChecker, type Rules, required, rule } from '../protocol/options.js';
import type { Price } from '../protocol/usage.js';
import { type ApiKey, keyring } from './keyring.js';
import { isPrivateHost, proxyFor } from './network.js';

export interface ProviderOptions {
  /** The API root, such as `https://api.openai.com/v1`. */
  baseUrl: string;
  model: string;
  /** A function is asked before each request. With no key, none is sent: the environment is never read for one. */
  apiKey?: ApiKey | undefined;
  /** What outcomes call this provider. Default: the host of `baseUrl`. */
  name?: string | undefined;
  /** How often one model call is tried again after a passing fault. Default: 3. */
  maxRetries?: number | undefined;
  price?: Price | undefined;
  timeouts?: Partial<Deadlines> | undefined;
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

/** A model and the way to reach it. It holds no secret, so it is safe to log. */
export interface Provider {
  readonly name: string;
  readonly model: string;
  readonly baseUrl: string;
  readonly maxRetries: number;
  readonly price: Price | undefined;
}

const DEFAULT_DEADLINES: Deadlines = { firstTokenMs: 600_000, silenceMs: 300_000, totalMs: 3_600_000 };

function isHttpUrl(value: unknown): boolean {
  return typeof value === 'string' && URL.canParse(value) && /^https?:$/.test(new URL(value).protocol);
}

function areHeaders(headers: unknown): boolean {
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

const RULES: Rules<ProviderOptions> = {
  baseUrl: required(rule('an http:// or https:// URL', isHttpUrl)),
  model: required(is.text),
  apiKey: rule(
    'a key of printable characters, or a function that gives one',
    (key) => typeof key === 'function' || (is.text.test(key) && /^[ -~]+$/.test((key as string).trim())),
  ),
  name: is.text,
  maxRetries: is.integer(0),
  price: nested<Price>('price', {
    inputPerMTok: required(is.number(0)),
    outputPerMTok: required(is.number(0)),
    cachedInputPerMTok: is.number(0),
  }),
  timeouts: nested<Deadlines>('timeouts', { firstTokenMs: is.delay(), silenceMs: is.delay(), totalMs: is.delay() }),
  headers: rule('an object of valid HTTP headers', areHeaders),
  query: is.stringMap,
  extraBody: is.jsonObject,
  proxy: rule('an http:// or https:// URL, or false', (value) => value === false || isHttpUrl(value)),
  ca: rule('the text of PEM certificates', (pem) => typeof pem === 'string' && pem.includes('-----BEGIN ')),
  allowInsecureHttp: is.boolean,
};

type Dialect = Pick<Endpoint, 'wire' | 'azure'>;

function builder<Options extends ProviderOptions>(
  where: string,
  rules: Rules<Options>,
  dialectOf: (options: Options) => Dialect,
): (options: Options) => Provider {
  const check = optionChecker(where, rules);
  return (options) => {
    check(options);
    const { apiKey, timeouts, price } = options;
    const url = new URL(options.baseUrl);
    checkUrl(where, url, options);
    const baseUrl = url.origin + url.pathname.replace(/\/+$/, '');
    const provider: Provider = Object.freeze({
      name: options.name ?? url.host,
      model: options.model,
      baseUrl,
      maxRetries: options.maxRetries ?? 3,
      price: price && Object.freeze({ ...price }),
    });
    keyring.add(provider, {
      key: typeof apiKey === 'string' ? apiKey.trim() : apiKey,
      endpoint: {
        ...dialectOf(options),
        baseUrl,
        headers: options.headers && { ...options.headers },
        query: url.search || options.query ? { ...Object.fromEntries(url.searchParams), ...options.query } : undefined,
        extraBody: options.extraBody && JSON.parse(JSON.stringify(options.extraBody)),
        proxyUrl: options.proxy === false ? undefined : (options.proxy ?? proxyFor(url)),
        ca: options.ca,
        deadlines: {
          firstTokenMs: timeouts?.firstTokenMs ?? DEFAULT_DEADLINES.firstTokenMs,
          silenceMs: timeouts?.silenceMs ?? DEFAULT_DEADLINES.silenceMs,
          totalMs: timeouts?.totalMs ?? DEFAULT_DEADLINES.totalMs,
        },
      },
    });
    return provider;
  };
}

const CREDENTIAL_NAME = /auth|key|token|secret|cookie|^sig$/i;

function checkUrl(where: string, url: URL, { apiKey, headers, query, allowInsecureHttp }: ProviderOptions): void {
  if (url.username || url.password) {
    throw invalidOption(where, `'baseUrl' must not hold credentials. Pass them in 'apiKey' or 'headers'.`);
  }
  const route = /\/(chat\/completions|responses)\/*$/.exec(url.pathname);
  if (route) throw invalidOption(where, `'baseUrl' is the API root. Leave '/${route[1]}' off its end.`);

  if (url.protocol === 'https:' || allowInsecureHttp || isPrivateHost(url.hostname)) return;
  const names = [...Object.keys({ ...headers, ...query }), ...url.searchParams.keys()];
  if (apiKey === undefined && !names.some((name) => CREDENTIAL_NAME.test(name))) return;
  throw invalidOption(
    where,
    `the key would go to ${url.host} over plain HTTP. Use https://, or set 'allowInsecureHttp: true' if you trust that network.`,
  );
}

export const Provider = {
  /** Any server that speaks OpenAI's Chat Completions. */
  openaiCompatible: builder<ProviderOptions>('Provider.openaiCompatible', RULES, () => ({ wire: 'chat' })),

  /** OpenAI's Responses API. */
  openaiResponses: builder<ProviderOptions>('Provider.openaiResponses', RULES, () => ({ wire: 'responses' })),

  /** Azure OpenAI. `baseUrl` is the resource's URL, and `model` a deployment. */
  azure: builder<AzureOptions>(
    'Provider.azure',
    { ...RULES, apiVersion: is.text, api: is.oneOf('chat', 'responses') },
    ({ api = 'chat', apiVersion }) => ({ wire: api, azure: { apiVersion } }),
  ),
};

export const isProvider = rule('made by Provider.openaiCompatible() or one of its siblings', keyring.has);
