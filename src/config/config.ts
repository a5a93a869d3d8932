import type { Provider } from '../index.js';
import { is, isObject, objectSchema, optionChecker } from '../protocol/options.js';
import type { ServeOptions } from '../server/options.js';
import { Document } from './document.js';
import { type Entry, entriesOf } from './entries.js';
import { loadPart } from './modules.js';
import { PARTS } from './parts.js';
import { type Adjust, Providers } from './providers.js';
import { ANCHOR_KEY, SERVER, TOP_RULES } from './rules.js';

const SECTIONS = ['providers', 'mcp', 'agents', 'templates', 'modules', 'server', ...Object.keys(PARTS)];

const checkKeys = optionChecker(
  'config',
  Object.fromEntries([...SECTIONS, ...Object.keys(TOP_RULES)].map((key) => [key, is.anything])),
);

/** A `rookery.yaml`. A section is checked, and its variables filled in, when it is used. */
export class Config {
  readonly document: Document;
  readonly providers: Providers;
  readonly hasNoFile: boolean;
  readonly #declared: Record<string, unknown>;

  private constructor(document: Document, hasNoFile: boolean) {
    if (!isObject(document.data)) throw document.mistake([], `it must hold keys, such as 'providers' and 'agents'.`);
    this.document = document;
    this.hasNoFile = hasNoFile;
    this.#declared = Object.fromEntries(Object.entries(document.data).filter(([key]) => !ANCHOR_KEY.test(key)));
    document.checked([], () => checkKeys(this.#declared));
    this.providers = new Providers(document, this.#declared.providers ?? {});
  }

  /** With no file, it declares nothing, and its folder is the current one. */
  static async read(file: string | undefined): Promise<Config> {
    const hasNoFile = file === undefined;
    return new Config(hasNoFile ? new Document('rookery.yaml', '') : await Document.read(file), hasNoFile);
  }

  /** As it is written. `null` is a key with nothing after it. */
  section(key: string): unknown {
    return this.#declared[key];
  }

  entries(key: string, nameKey: string): Entry[] {
    return entriesOf(this.document, key, this.#declared[key] ?? {}, nameKey);
  }

  /** Some of the keys at the top, checked. */
  top(...keys: string[]): Record<string, unknown> {
    const given = Object.fromEntries(Object.entries(this.#declared).filter(([key]) => keys.includes(key)));
    const values = this.document.expand(given, [], objectSchema(TOP_RULES));
    this.document.checked([], () => optionChecker('config', TOP_RULES)(values));
    return values as Record<string, unknown>;
  }

  get server(): ServeOptions {
    return this.#serverOptions(this.#declared.server ?? {});
  }

  /** A caller needs none of the server's other variables. */
  get token(): string | undefined {
    return this.#serverOptions({ token: Object(this.#declared.server).token }).token;
  }

  get hasModels(): boolean {
    return this.providers.names.length > 0 || this.#declared.backend !== undefined;
  }

  /** Managed inference. */
  async backendProvider(adjust: Adjust): Promise<Provider | undefined> {
    const context = { baseDir: this.document.dir, isOneShot: true };
    const section = adjust((this.#declared.backend ?? {}) as never);
    return (await loadPart(this.document, 'backend', section, context)).provider;
  }

  /** The named provider, or else the default one, if the file has one. */
  provider(wanted?: string, adjust?: Adjust): Provider | undefined {
    const { names } = this.providers;
    const name =
      wanted ?? (this.top('provider').provider as string | undefined) ?? (names.length === 1 ? names[0] : undefined);
    return name === undefined
      ? undefined
      : this.providers.get(name, [wanted === undefined ? 'provider' : 'providers'], adjust);
  }

  #serverOptions(written: unknown): ServeOptions {
    const declared = this.document.expand(written, ['server'], SERVER.schema);
    if (this.document.checked(['server'], () => SERVER.test(declared))) return declared as ServeOptions;
    throw this.document.mistake(['server'], `'server' must be followed by its options.`);
  }
}
