import { proxyFor } from '../../access/network.js';
import type { Deadlines, Endpoint } from '../../protocol/endpoint.js';
import { is, optionChecker, type Rules, required } from '../../protocol/options.js';
import type { Price } from '../../protocol/usage.js';
import type { RateLimit } from '../traffic/lane.js';
import { type Credentials, keyring } from './keyring.js';
import {
  AZURE_RULES,
  type AzureOptions,
  COMMON_RULES,
  type CommonOptions,
  type CustomOptions,
  checkUrl,
  HTTP_RULES,
  type ProviderOptions,
} from './provider-options.js';

/** A model and the way to reach it. It holds no secret, so it is safe to log. */
export interface Provider {
  readonly name: string;
  readonly model: string;
  readonly baseUrl: string | undefined;
  readonly maxRetries: number;
  /** Their own fallbacks included. */
  readonly fallbacks: readonly Provider[];
  readonly rateLimit: RateLimit | false | undefined;
  readonly price: Price | undefined;
  readonly contextTokens: number | undefined;
}

function deadlinesOf({ timeouts = {} }: CommonOptions): Deadlines {
  const { firstTokenMs = 600_000, silenceMs = 300_000, totalMs = 3_600_000 } = timeouts;
  return { firstTokenMs, silenceMs, totalMs };
}

function register(options: CommonOptions, defaultName: string, credentials: Credentials): Provider {
  const { name = defaultName, model, maxRetries = 4, fallbacks = [], rateLimit, price, contextTokens } = options;
  const provider: Provider = Object.freeze({
    name,
    model,
    baseUrl: credentials.endpoint?.baseUrl,
    maxRetries,
    fallbacks: Object.freeze([...new Set(fallbacks.flatMap((fallback) => [fallback, ...fallback.fallbacks]))]),
    rateLimit: rateLimit && Object.freeze({ ...rateLimit }),
    price: price && Object.freeze({ ...price }),
    contextTokens,
  });
  keyring.add(provider, credentials);
  return provider;
}

function httpBuilder<Options extends ProviderOptions>(
  where: string,
  rules: Rules<Options>,
  dialectOf: (options: Options) => Pick<Endpoint, 'wire' | 'azure'>,
): (options: Options) => Provider {
  const check = optionChecker(where, rules);
  return (options) => {
    check(options);
    const { apiKey, headers, query, extraBody, proxy, ca } = options;
    const url = new URL(options.baseUrl);
    checkUrl(where, url, options);
    return register(options, url.host, {
      key: typeof apiKey === 'string' ? apiKey.trim() : apiKey,
      endpoint: {
        ...dialectOf(options),
        baseUrl: url.origin + url.pathname.replace(/\/+$/, ''),
        headers: headers && { ...headers },
        query: url.search || query ? { ...Object.fromEntries(url.searchParams), ...query } : undefined,
        extraBody: extraBody && JSON.parse(JSON.stringify(extraBody)),
        proxyUrl: proxy === false ? undefined : (proxy ?? proxyFor(url)),
        ca,
        deadlines: deadlinesOf(options),
      },
    });
  };
}

const checkCustom = optionChecker<CustomOptions>('Provider.custom', {
  ...COMMON_RULES,
  generate: required(is.function),
});

export const Provider = {
  /** Any server that speaks OpenAI's Chat Completions. */
  openaiCompatible: httpBuilder<ProviderOptions>('Provider.openaiCompatible', HTTP_RULES, () => ({ wire: 'chat' })),

  /** OpenAI's Responses API. */
  openaiResponses: httpBuilder<ProviderOptions>('Provider.openaiResponses', HTTP_RULES, () => ({ wire: 'responses' })),

  /** Azure OpenAI. `baseUrl` is the resource's URL, and `model` a deployment. */
  azure: httpBuilder<AzureOptions>('Provider.azure', AZURE_RULES, ({ api = 'chat', apiVersion }) => ({
    wire: api,
    azure: { apiVersion },
  })),

  /** The host's own model. Retries, limits, budgets and compaction apply to it as to any other. */
  custom(options: CustomOptions): Provider {
    checkCustom(options);
    return register(options, 'custom', { custom: { generate: options.generate, deadlines: deadlinesOf(options) } });
  },
};
