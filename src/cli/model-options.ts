import { Provider, type ProviderOptions } from '../index.js';
import { RookeryError } from '../protocol/errors.js';
import { isObject } from '../protocol/options.js';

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

export function badUsage(message: string): RookeryError {
  return new RookeryError('INVALID_OPTION', message);
}

/** The provider that the command line asks for. Dispose of it to stop the mock, if that is what it is. */
export async function openProvider(
  options: ModelOptions,
  overrides: Partial<ProviderOptions> = {},
): Promise<OpenProvider> {
  if (options.provider !== undefined && options.config === undefined) {
    throw badUsage('--provider names one of the providers in a --config file.');
  }
  if (!options.mock) return { provider: await realProvider(options, overrides), async [Symbol.asyncDispose]() {} };
  const mock = await (await import('../testing/mock.js')).startMock({ record: false });
  try {
    const provider = mock.provider({ model: options.model ?? 'mock', ...overrides });
    return { provider, [Symbol.asyncDispose]: () => mock.close() };
  } catch (thrown) {
    await mock.close();
    throw thrown;
  }
}

async function realProvider(options: ModelOptions, overrides: Partial<ProviderOptions>): Promise<Provider> {
  const { baseUrl = process.env.OPENAI_BASE_URL, model } = options;
  if (options.config !== undefined) {
    const config = await (await import('./config.js')).Config.read(options.config);
    return config.provider(options.provider, (declared) => overridden(declared, { model, ...overrides }));
  }
  if (!baseUrl || !model) throw badUsage('Name a model with --base-url and --model, or with --config, or try --mock.');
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
  return URL.canParse(url) ? new URL(url).origin : undefined;
}
