import { Provider, type ProviderOptions } from '../index.js';
import { RookeryError } from '../protocol/errors.js';

export interface ModelOptions {
  baseUrl?: string;
  model?: string;
  apiKeyEnv?: string;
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
  if (options.mock) {
    const mock = await (await import('../testing/mock.js')).startMock({ record: false });
    const provider = Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: options.model ?? 'mock', ...overrides });
    return { provider, [Symbol.asyncDispose]: () => mock.close() };
  }
  const { baseUrl = process.env.OPENAI_BASE_URL, model } = options;
  if (!baseUrl || !model) throw badUsage('Name a model with --base-url and --model, or try --mock.');
  const provider = Provider.openaiCompatible({ baseUrl, model, apiKey: keyFor(baseUrl, options), ...overrides });
  return { provider, async [Symbol.asyncDispose]() {} };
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
