import type { Config } from '../config/config.js';
import type { Adjust } from '../config/providers.js';
import { Provider, type ProviderOptions } from '../index.js';
import { isObject } from '../protocol/options.js';
import { badUsage } from './exit.js';

export interface ModelOptions {
  baseUrl?: string;
  model?: string;
  apiKeyEnv?: string;
  config?: string;
  provider?: string;
  mock?: boolean;
}

export interface OpenProvider extends AsyncDisposable {
  provider: Provider;
}

const OPENAI_ORIGIN = 'https://api.openai.com';

export const NAME_A_MODEL = 'Name a model with --base-url and --model, or with --config, or try --mock.';

/** The provider that the command line asks for. Dispose of it to stop the mock, if that is what it is. */
export async function openProvider(
  options: ModelOptions,
  overrides: Partial<ProviderOptions> = {},
): Promise<OpenProvider> {
  const config =
    options.config === undefined ? undefined : await (await import('../config/config.js')).Config.read(options.config);
  const found = await findProvider(options, config, overrides);
  if (found) return found;
  if (!config?.providers.names.length) throw badUsage(NAME_A_MODEL);
  throw config.document.mistake(['providers'], `say which is the default, with 'provider: NAME'.`);
}

/** Flags win over the file. Undefined if neither names a default. */
export async function findProvider(
  options: ModelOptions,
  config: Config | undefined,
  overrides: Partial<ProviderOptions> = {},
): Promise<OpenProvider | undefined> {
  if (options.provider !== undefined && options.config === undefined) {
    throw badUsage('--provider names one of the providers in a --config file.');
  }
  if (options.mock) return openMock({ model: options.model ?? 'mock', ...overrides }, options.config !== undefined);
  const provider = await realProvider(options, config, overrides);
  return provider && { provider, async [Symbol.asyncDispose]() {} };
}

/** A file's budgets in dollars need the mock to have a price. */
async function openMock(options: Partial<ProviderOptions>, isPriced: boolean): Promise<OpenProvider> {
  const mock = await (await import('../testing/mock.js')).startMock({ record: false });
  try {
    const price = options.price ?? (isPriced ? { inputPerMTok: 0, outputPerMTok: 0 } : undefined);
    return { provider: mock.provider({ ...options, price }), [Symbol.asyncDispose]: () => mock.close() };
  } catch (thrown) {
    await mock.close();
    throw thrown;
  }
}

async function realProvider(
  options: ModelOptions,
  config: Config | undefined,
  overrides: Partial<ProviderOptions>,
): Promise<Provider | undefined> {
  const { baseUrl = process.env.OPENAI_BASE_URL, model } = options;
  if (config?.hasModels && options.baseUrl === undefined) {
    if (options.apiKeyEnv !== undefined)
      throw badUsage(`--api-key-env goes with --base-url. The file gives its own keys.`);
    const adjust: Adjust = (declared) => overridden(declared, { model, ...overrides });
    return config.providers.names.length > 0
      ? config.provider(options.provider, adjust)
      : config.backendProvider(adjust);
  }
  if (options.baseUrl !== undefined && !model) throw badUsage(NAME_A_MODEL);
  if (!baseUrl || !model) return undefined;
  return Provider.openaiCompatible({ baseUrl, model, apiKey: keyFor(baseUrl, options), ...overrides });
}

/** Objects are merged, so that a flag for one rate limit leaves the file's others in force. */
function overridden<Options extends object>(declared: Options, overrides: object): Options {
  const merged = { ...declared } as Record<string, unknown>;
  for (const [name, value] of Object.entries(overrides)) {
    const before = merged[name];
    if (value !== undefined) merged[name] = isObject(before) && isObject(value) ? overridden(before, value) : value;
  }
  return merged as Options;
}

function keyFor(baseUrl: string, { apiKeyEnv }: ModelOptions): string | undefined {
  const { env } = process;
  if (apiKeyEnv !== undefined) {
    // The name is not shown, in case the key itself was given in its place.
    if (!env[apiKeyEnv]) throw badUsage('--api-key-env takes the name of an environment variable that is set.');
    return env[apiKeyEnv];
  }
  const origin = originOf(baseUrl);
  const isOpenAis = origin !== undefined && (origin === OPENAI_ORIGIN || origin === originOf(env.OPENAI_BASE_URL));
  return env.ROOKERY_API_KEY || (isOpenAis && env.OPENAI_API_KEY) || undefined;
}

function originOf(url = ''): string | undefined {
  return URL.parse(url)?.origin;
}
