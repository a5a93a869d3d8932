import { Provider, type ProviderOptions } from '../index.js';
import { isObject } from '../protocol/options.js';
import type { Document, Path } from './document.js';
import { PROVIDER, PROVIDER_TYPES } from './rules.js';

/** Changes the options of a provider before it is made. */
export type Adjust = (options: ProviderOptions) => ProviderOptions;

/** The `providers` section. Each is made when it is first asked for, so only those in use need their variables set. */
export class Providers {
  readonly names: readonly string[];
  readonly #document: Document;
  readonly #declared: Record<string, unknown>;
  readonly #made = new Map<string, Provider>();

  constructor(document: Document, declared: unknown) {
    if (!isObject(declared)) throw document.mistake(['providers'], `'providers' must have their names as its keys.`);
    this.names = Object.keys(declared);
    this.#document = document;
    this.#declared = declared;
  }

  /** Once it has been adjusted, it is that one that everything gets. */
  get(name: string, namedAt: Path, adjust?: Adjust, chain: readonly string[] = []): Provider {
    const document = this.#document;
    document.checkName('provider', name, this.names, namedAt);
    if (chain.includes(name))
      throw document.mistake(namedAt, `fallbacks go in a circle: ${[...chain, name].join(', ')}.`);
    const provider = this.#made.get(name) ?? this.#make(name, adjust ?? ((options) => options), [...chain, name]);
    this.#made.set(name, provider);
    return provider;
  }

  #make(name: string, adjust: Adjust, chain: readonly string[]): Provider {
    const document = this.#document;
    const path = ['providers', name];
    const declared = document.expand(this.#declared[name], path, PROVIDER.schema);
    if (!isObject(declared)) throw document.mistake(path, `provider '${name}' needs a 'baseUrl' and a 'model'.`);

    const { type = PROVIDER_TYPES[0], fallbacks = [], ...own } = declared;
    document.checkName('type', String(type), PROVIDER_TYPES, [...path, 'type']);
    const listedAt = [...path, 'fallbacks'];
    if (!Array.isArray(fallbacks) || !fallbacks.every((other) => typeof other !== 'object'))
      throw document.mistake(listedAt, `'fallbacks' must be a list of providers' names.`);
    const built = fallbacks.map((other) => this.get(String(other), listedAt, undefined, chain));
    const options = { name, ...own, fallbacks: built } as unknown as ProviderOptions;
    const make = Provider[type as (typeof PROVIDER_TYPES)[number]];
    // The file is checked by itself first, so that it is not blamed for a flag.
    document.checked(path, () => make(options));
    const adjusted = adjust(options);
    // The file's price is for the file's model.
    const isStalePrice = adjusted.model !== options.model && adjusted.price === options.price;
    return make(isStalePrice ? { ...adjusted, price: undefined } : adjusted);
  }
}
