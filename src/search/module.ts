import {
  about,
  either,
  is,
  nested,
  objectSchema,
  optionChecker,
  type Rules,
  required,
  rule,
} from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import type { Equip, Module } from '../supervisor/modules/module.js';
import { operation } from '../supervisor/modules/operation.js';
import { inputOf } from '../supervisor/modules/tool-input.js';
import { tool } from '../supervisor/tools/tool.js';
import { EngineChoice } from './choice.js';
import { isEngine, type Query, runSearch, SEARCH_LIMITS, type SearchEngine, type SearchResult } from './engine.js';

export interface SearchOptions {
  /** Engines that agents can name. */
  engines?: Readonly<Record<string, SearchEngine>> | undefined;
  /** What `search: true` means. Default: the only one in `engines`, or else the only one that the runtime has. */
  engine?: string | SearchEngine | undefined;
}

const isName = rule(`an engine's name`, is.text.test, is.text.schema);
const checkOptions = optionChecker<SearchOptions>('search', {
  engines: is.mapOf(isEngine),
  engine: either(isName, isEngine),
});
const checkAgent = optionChecker('The agent', { search: either(is.boolean, isName, isEngine) });

const { queryLength, results } = SEARCH_LIMITS;
const isQuery = rule(
  `text of 1 to ${queryLength} characters`,
  (query) => is.text.test(query) && (query as string).length <= queryLength,
  { type: 'string', maxLength: queryLength },
);
const QUERY_RULES: Rules<Query> = {
  query: required(about('What to search for', isQuery)),
  limit: about('The most results to give. Default: 8', is.integer(1, results)),
};
const isResult = nested<SearchResult>('A result', {
  title: required(is.string),
  url: required(is.string),
  snippet: required(is.string),
});

/** Agents with one engine share one tool. */
const equips = new WeakMap<SearchEngine, Equip>();

function equipWith(engine: SearchEngine): Equip {
  let equip = equips.get(engine);
  if (!equip) {
    const webSearch = tool({
      name: 'web_search',
      description: 'Search the web. Each result has a title, a URL and a snippet of the page.',
      input: inputOf<Query>('web_search', QUERY_RULES),
      effect: 'read',
      execute: (query, context) => runSearch(engine, query, context),
    });
    equip = () => ({ tools: [webSearch] });
    equips.set(engine, equip);
  }
  return equip;
}

/** The module that adds the agent option `search`, and with it `web_search`. */
export function search(options: SearchOptions = {}): Module {
  checkOptions(options);
  const engines = { ...options.engines };
  const own = Object.values(engines);
  const preferred = options.engine ?? (own.length === 1 ? own[0] : undefined);
  /** By runtime, since one module may be given to several. */
  const choices = new WeakMap<object, EngineChoice>();
  const choiceOf = ({ runtime }: { runtime: object }) => choices.get(runtime) as EngineChoice;

  return {
    name: 'search',
    engines: { search: engines },
    start(host) {
      const choice = new EngineChoice(host, preferred);
      if (typeof preferred === 'string') choice.find('search', 'engine', preferred);
      choices.set(host.runtime, choice);
    },
    agentOptions: {
      search: {
        schema: about('Gives the agent web_search, on the default engine or this one.', either(is.boolean, isName))
          .schema,
        prepare(value, host) {
          checkAgent({ search: value });
          const asked = value === true ? undefined : (value as string | SearchEngine);
          // A module that starts before this one may make agents already.
          return equipWith(new EngineChoice(host, preferred).pick('The agent', 'search', asked));
        },
      },
    },
    operations: [
      operation({
        name: 'search.query',
        description: 'Search the web.',
        effect: 'read',
        input: schemaOf<Query & { engine?: string }>('search.query', {
          ...QUERY_RULES,
          engine: about(`Default: the runtime's`, isName),
        }),
        output: objectSchema({ results: required(is.arrayOf(isResult)) }),
        handle: ({ engine, ...query }, call) =>
          runSearch(choiceOf(call).pick('search.query', 'engine', engine), query, call),
      }),
      operation({
        name: 'search.engines',
        description: 'Name the search engines that agents can choose.',
        effect: 'read',
        input: schemaOf('search.engines', {}),
        output: objectSchema({ engines: required(is.arrayOf(is.string)) }),
        handle: (_, call) => ({ engines: choiceOf(call).names() }),
      }),
    ],
  };
}
