import { asRookeryError, RookeryError } from '../protocol/errors.js';
import { isObject, rule } from '../protocol/options.js';
import { abortable, withDeadline } from '../protocol/waits.js';
import { objectIn, stringIn } from '../provider/json.js';

export interface SearchRequest {
  /** One line of text, from a model or a caller. */
  query: string;
  /** Results past this many are dropped. */
  limit: number;
  /** The agent that asks, if one does. */
  agentId: string | undefined;
  /** Aborted at the deadline, and when nobody waits for the results any more. */
  signal: AbortSignal;
}

export interface SearchResult {
  title: string;
  /** A result is dropped unless this is an `http` or `https` URL. */
  url: string;
  snippet?: string | undefined;
}

/** What is behind `web_search`. A search may be repeated after a crash. */
export interface SearchEngine {
  /** Gives the best result first. The model is told the message of anything thrown. */
  search(request: SearchRequest): readonly SearchResult[] | Promise<readonly SearchResult[]>;
}

export const isEngine = rule(
  `a search engine: an object with a 'search' function`,
  (value) => isObject(value) && typeof value.search === 'function',
);

export const SEARCH_LIMITS = {
  timeoutMs: 60_000,
  queryLength: 1000,
  results: 20,
  titleLength: 300,
  urlLength: 2048,
  snippetLength: 1500,
} as const;

function oneLine(text: string, length: number): string {
  const line = text
    .slice(0, length)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
  return (text.length > length ? `${line}…` : line).toWellFormed();
}

function isWebUrl(url: string): boolean {
  return url.length <= SEARCH_LIMITS.urlLength && /^https?:\/\/[^\s\p{Cc}]+$/iu.test(url.replaceAll(' ', '%20'));
}

function bounded(found: readonly unknown[], limit: number): Required<SearchResult>[] {
  const results = new Map<string, Required<SearchResult>>();
  for (const each of found) {
    if (results.size === limit) break;
    const { title, url, snippet } = objectIn(each);
    if (typeof url !== 'string' || !isWebUrl(url) || results.has(url)) continue;
    results.set(url, {
      title: oneLine(stringIn(title), SEARCH_LIMITS.titleLength),
      url,
      snippet: oneLine(stringIn(snippet), SEARCH_LIMITS.snippetLength),
    });
  }
  return [...results.values()];
}

export interface Query {
  query: string;
  limit?: number | undefined;
}

/** The one way that any engine is asked: under a deadline, and with its results cut to size. */
export async function runSearch(
  engine: SearchEngine,
  { query, limit = 8 }: Query,
  { agentId, signal: outer }: { agentId?: string; signal: AbortSignal },
): Promise<{ results: SearchResult[] }> {
  const { timeoutMs, queryLength } = SEARCH_LIMITS;
  const overdue = () => new RookeryError('TIMEOUT', `The search engine gave no answer in ${timeoutMs} ms.`);
  const found = await withDeadline(outer, timeoutMs, overdue, (signal) =>
    abortable(Promise.resolve(engine.search({ query: oneLine(query, queryLength), limit, agentId, signal })), signal),
  ).catch((thrown) => {
    throw asRookeryError(thrown, 'BACKEND_FAILED', 'The search failed');
  });
  if (!Array.isArray(found)) {
    throw new RookeryError('BACKEND_FAILED', 'The search engine must give an array of { title, url, snippet }.');
  }
  return { results: bounded(found, limit) };
}
