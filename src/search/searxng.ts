import { proxyFor } from '../access/network.js';
import { refusePlainHttp } from '../access/plain-http.js';
import { RookeryError } from '../protocol/errors.js';
import { CREDENTIAL_NAME } from '../protocol/masking.js';
import { about, invalidOption, is, optionChecker, type Rules } from '../protocol/options.js';
import { listIn, objectIn, stringIn } from '../provider/json.js';
import { HTTP_RULES, type ProviderOptions } from '../supervisor/providers/provider-options.js';
import { SEARCH_LIMITS, type SearchEngine, type SearchResult } from './engine.js';
import { type JsonAnswer, requestJson } from './http/request-json.js';

export interface SearxngOptions extends Pick<ProviderOptions, 'headers' | 'proxy' | 'ca' | 'allowInsecureHttp'> {
  /** The instance, such as `http://localhost:8888`. */
  url: string;
  /** Further parameters of its search API, such as `language`, `categories` and `safesearch`. */
  params?: Record<string, string> | undefined;
  /** Default: 30,000. */
  timeoutMs?: number | undefined;
}

/** @internal */
export const SEARXNG_RULES: Rules<SearxngOptions> = {
  url: about('The instance, such as http://localhost:8888.', HTTP_RULES.baseUrl),
  params: about('Further parameters of its search API, such as language.', is.stringMap),
  timeoutMs: is.number(1, SEARCH_LIMITS.timeoutMs),
  headers: HTTP_RULES.headers,
  proxy: HTTP_RULES.proxy,
  ca: HTTP_RULES.ca,
  allowInsecureHttp: HTTP_RULES.allowInsecureHttp,
};

const check = optionChecker('searxng', SEARXNG_RULES);

const ADVICE: Partial<Record<number, string>> = {
  401: `Check 'headers'.`,
  403: `That is its answer while JSON is off: add 'json' to 'search.formats' in its settings.yml.`,
  404: `Check 'url'.`,
  429: `Its limiter turns programs away: set 'server.limiter' to false in its settings.yml, or let this address pass.`,
};

/** SearXNG takes a word that starts with `!`, `:` or `<` as an order: which engine, what language, or to redirect. */
function asPlainWords(query: string): string {
  return query.replace(/(?<!\S)[!:<]\S*/g, '"$&"');
}

function resultsOf(server: string, { status, json, complaint }: JsonAnswer): SearchResult[] {
  const fail = (problem: string) => new RookeryError('BACKEND_FAILED', `${server} ${problem}`, { status });
  if (status >= 400) throw fail(`answered ${status}. ${ADVICE[status] ?? complaint()}`.trimEnd());
  const { results, unresponsive_engines } = objectIn(json);
  if (!Array.isArray(results)) throw fail(`did not answer with JSON results. Check 'url'.`);
  // It answers 200 even when none of its engines did, which must not pass for "nothing was found".
  const down = listIn(unresponsive_engines).map((engine) => listIn(engine).map(stringIn).join(': '));
  if (results.length === 0 && down.length > 0) {
    throw fail(`has no results, and these engines failed: ${down.join(', ').slice(0, 600)}.`);
  }
  return results
    .map(objectIn)
    .map(({ title, url, content }) => ({ title: stringIn(title), url: stringIn(url), snippet: stringIn(content) }));
}

/** An engine on the JSON API of a SearXNG instance. */
export function searxng(options: SearxngOptions): SearchEngine {
  check(options);
  const { proxy, ca, timeoutMs = 30_000 } = options;
  const url = new URL(options.url);
  const headers = { ...options.headers };
  if (url.username || url.password || url.search) {
    throw invalidOption('searxng', `'url' must hold no credentials or query. Pass them in 'headers' or 'params'.`);
  }
  if (Object.keys(headers).some((name) => CREDENTIAL_NAME.test(name))) {
    refusePlainHttp('searxng', url, options.allowInsecureHttp);
  }
  const params = { ...options.params };
  const server = `SearXNG at ${url.host}`;
  const baseUrl = url.origin + url.pathname.replace(/(\/search)?\/*$/, '');
  const address = { baseUrl, headers, ca, proxyUrl: proxy === false ? undefined : (proxy ?? proxyFor(url)) };

  return {
    async search({ query, signal }) {
      const path = `/search?${new URLSearchParams({ ...params, q: asPlainWords(query), format: 'json' })}`;
      return resultsOf(server, await requestJson(address, { server, path, timeoutMs, signal }));
    },
  };
}
