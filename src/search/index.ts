import { about, is, nested, optionChecker, type Rule, type Rules } from '../protocol/options.js';
import type { Module } from '../supervisor/modules/module.js';
import type { SearchEngine } from './engine.js';
import { search } from './module.js';
import { SEARXNG_RULES, type SearxngOptions, searxng } from './searxng.js';

export type { SearchEngine, SearchRequest, SearchResult } from './engine.js';
export type { SearchOptions } from './module.js';
export { type SearxngOptions, search, searxng };

declare module '../supervisor/modules/module.js' {
  interface ModuleOptions {
    /** Gives the agent `web_search`: on the runtime's default engine, on the one with this name, or on this one. */
    search?: boolean | string | SearchEngine | undefined;
  }
}

/** The `search` section of `rookery.yaml`. */
export interface SearchDeclaration {
  engine?: string | undefined;
  searxng?: SearxngOptions | undefined;
}

const DECLARATION_RULES: Rules<SearchDeclaration> = {
  engine: about(`The name of the engine that 'search: true' means.`, is.text),
  searxng: about(`A SearXNG instance, as the engine 'searxng'.`, nested('searxng', SEARXNG_RULES)),
};

/** @internal */
export const declaration: Rule = nested('search', DECLARATION_RULES);

export default function fromDeclaration(declared: SearchDeclaration): Module {
  optionChecker('search', DECLARATION_RULES)(declared);
  return search({ engine: declared.engine, engines: declared.searxng && { searxng: searxng(declared.searxng) } });
}
