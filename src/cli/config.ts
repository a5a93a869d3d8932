import { readFile } from 'node:fs/promises';
import { closest } from 'fastest-levenshtein';
import { isMap, isScalar, LineCounter, type Node, parseDocument } from 'yaml';
import { Provider, type ProviderOptions } from '../index.js';
import { asRookeryError, messageOf, RookeryError } from '../protocol/errors.js';
import { is, isObject, optionChecker, required } from '../protocol/options.js';

interface Declarations {
  providers: Record<string, unknown>;
  provider?: string;
}

/** Changes the options of a provider before it is made. */
export type Adjust = (options: ProviderOptions) => ProviderOptions;

type Path = readonly string[];

const TYPES = ['openaiCompatible', 'openaiResponses', 'azure'] as const;
const VARIABLE = /\$(\$?)\{(\w+)\}/g;

const checkTop = optionChecker<Declarations>('config', { providers: required(is.object), provider: is.text });

/** A `rookery.yaml`. Each mistake is reported with its line, and never with a value, which may be a secret. */
export class Config {
  readonly #file: string;
  readonly #lines = new LineCounter();
  readonly #document: ReturnType<typeof parseDocument>;
  readonly #declared: Declarations;

  private constructor(file: string, text: string) {
    this.#file = file;
    this.#document = parseDocument(text, { lineCounter: this.#lines, prettyErrors: false, merge: true });
    const [error] = this.#document.errors;
    if (error)
      throw this.#mistakeAt(error.pos[0], `this is not valid YAML (${error.code.toLowerCase().replaceAll('_', ' ')}).`);
    this.#declared = this.#checked([], () => {
      const declared = this.#document.toJS() ?? {};
      checkTop(declared);
      return declared;
    });
  }

  static async read(file: string): Promise<Config> {
    const text = await readFile(file, 'utf8').catch((thrown) => {
      throw asRookeryError(thrown, 'INVALID_OPTION', `--config must name a YAML file, and ${file} failed`);
    });
    return new Config(file, text);
  }

  /** The named provider, or else the default one. Only it and its fallbacks need their variables set. */
  provider(wanted?: string, adjust?: Adjust): Provider {
    const names = Object.keys(this.#declared.providers);
    const name = wanted ?? this.#declared.provider ?? (names.length === 1 ? names[0] : undefined);
    if (name === undefined) throw this.#mistake(['providers'], `say which is the default, with 'provider: NAME'.`);
    return this.#build(name, [wanted === undefined ? 'provider' : 'providers'], [], adjust);
  }

  #build(name: string, namedAt: Path, chain: Path, adjust: Adjust = (options) => options): Provider {
    const { providers } = this.#declared;
    this.#checkName('provider', name, Object.keys(providers), namedAt);
    if (chain.includes(name)) throw this.#mistake(namedAt, `fallbacks go in a circle: ${[...chain, name].join(', ')}.`);
    const path = ['providers', name];
    const declared = this.#expand(providers[name], path);
    if (!isObject(declared)) throw this.#mistake(path, `provider '${name}' needs a 'baseUrl' and a 'model'.`);

    const { type = TYPES[0], fallbacks = [], ...own } = declared;
    this.#checkName('type', String(type), TYPES, [...path, 'type']);
    const listedAt = [...path, 'fallbacks'];
    if (!Array.isArray(fallbacks)) throw this.#mistake(listedAt, `'fallbacks' must be a list of providers' names.`);
    const built = fallbacks.map((other) => this.#build(String(other), listedAt, [...chain, name]));
    const options = { name, ...own, fallbacks: built } as unknown as ProviderOptions;
    const make = Provider[type as (typeof TYPES)[number]];
    // The file is checked by itself first, so that it is not blamed for a flag.
    this.#checked(path, () => make(options));
    const adjusted = adjust(options);
    // The file's price is for the file's model.
    const isStalePrice = adjusted.model !== options.model && adjusted.price === options.price;
    return make(isStalePrice ? { ...adjusted, price: undefined } : adjusted);
  }

  /** Variables are filled in after parsing, so that no value of one can change the file's structure. */
  #expand(value: unknown, path: Path): unknown {
    if (Array.isArray(value)) return value.map((item) => this.#expand(item, path));
    if (isObject(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.#expand(item, [...path, key])]));
    }
    if (typeof value !== 'string') return value;
    return value.replace(VARIABLE, (whole, isEscaped, name) => {
      const filled = isEscaped ? whole.slice(1) : process.env[name];
      if (!filled) throw this.#mistake(path, `the environment variable ${name} is not set.`);
      return filled;
    });
  }

  #checkName(kind: string, name: string, known: readonly string[], path: Path): void {
    if (known.includes(name)) return;
    const hint = known.length > 0 ? ` Did you mean '${closest(name, known)}'?` : '';
    throw this.#mistake(path, `there is no ${kind} '${name}'.${hint}`);
  }

  /** An option check's message is `where: problem`, and quotes the option at fault first. That finds its line. */
  #checked<Result>(path: Path, check: () => Result): Result {
    try {
      return check();
    } catch (thrown) {
      const [, where = '', problem = messageOf(thrown)] = /^([\w.]+): (.*)$/s.exec(messageOf(thrown)) ?? [];
      const parent = this.#document.hasIn([...path, where]) ? [...path, where] : path;
      throw this.#mistake([...parent, /'([^']+)'/.exec(problem)?.[1] ?? ''], problem);
    }
  }

  /** At the last key of `path` that the file has. */
  #mistake(path: Path, problem: string): RookeryError {
    let node: unknown = this.#document.contents;
    let offset = 0;
    for (const name of path) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === name) : undefined;
      if (!pair) break;
      offset = (pair.key as Node).range?.[0] ?? offset;
      node = pair.value;
    }
    return this.#mistakeAt(offset, problem);
  }

  #mistakeAt(offset: number, problem: string): RookeryError {
    return new RookeryError('INVALID_OPTION', `${this.#file}, line ${this.#lines.linePos(offset).line}: ${problem}`);
  }
}
