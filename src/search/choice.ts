import { RookeryError } from '../protocol/errors.js';
import { hintFor, invalidOption } from '../protocol/options.js';
import type { ModuleHost } from '../supervisor/modules/module.js';
import { isEngine, type SearchEngine } from './engine.js';

/** Finds the engine that an agent or a caller asks for, among those of one runtime. */
export class EngineChoice {
  readonly #host: ModuleHost;
  readonly #preferred: string | SearchEngine | undefined;

  constructor(host: ModuleHost, preferred: string | SearchEngine | undefined) {
    this.#host = host;
    this.#preferred = preferred;
  }

  names(): string[] {
    return [...this.#host.engines('search').keys()];
  }

  /** With nothing asked for, it gives the default. `option` is the name under which it was asked for. */
  pick(where: string, option: string, asked = this.#preferred): SearchEngine {
    if (!this.#host.toolGroups.includes('web')) {
      throw invalidOption(where, `'search' needs 'web', which the runtime's 'toolGroups' leave out.`);
    }
    return typeof asked === 'object' ? asked : this.find(where, option, asked);
  }

  /** With no name, it gives the only one. */
  find(where: string, option: string, name: string | undefined): SearchEngine {
    const engines = this.#host.engines('search');
    if (engines.size === 0 || (name === 'managed' && !engines.has(name))) {
      throw new RookeryError(
        'BACKEND_UNAVAILABLE',
        `${where}: '${option}' needs an engine. Give the runtime 'backend: managed({ apiKey })', or 'modules: [search({ engine: searxng({ url }) })]'. In rookery.yaml, set 'backend.apiKey' or 'search.searxng.url'.`,
      );
    }
    const names = [...engines.keys()];
    if (name === undefined && names.length > 1) {
      throw invalidOption(where, `'${option}' must name one of ${names.join(', ')}, since no default 'engine' is set.`);
    }
    const chosen = name ?? (names[0] as string);
    const engine = engines.get(chosen);
    if (isEngine.test(engine)) return engine as SearchEngine;
    const problem = engines.has(chosen)
      ? `must be ${isEngine.expected}.`
      : `is none. ${hintFor(chosen, names, 'engines')}`;
    throw invalidOption(where, `'${option}' names the engine '${chosen}', but that ${problem}`);
  }
}
