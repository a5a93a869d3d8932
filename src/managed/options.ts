import { RookeryError } from '../protocol/errors.js';
import { about, invalidOption, is, optionChecker, type Rules, rule } from '../protocol/options.js';
import { Provider } from '../supervisor/providers/provider.js';
import { checkUrl, HTTP_RULES, type ProviderOptions } from '../supervisor/providers/provider-options.js';
import type { ToolContext } from '../supervisor/tools/tool.js';

/** Gives the id of the connection that a call uses. If it gives none, the call is refused. */
export type ConnectionFor = (toolkit: string, call: ToolContext) => string | undefined | Promise<string | undefined>;

type InferenceOptions = Pick<
  ProviderOptions,
  'maxRetries' | 'rateLimit' | 'price' | 'contextTokens' | 'timeouts' | 'proxy' | 'ca' | 'allowInsecureHttp'
>;

/** The `backend` section of `rookery.yaml`. */
export interface ManagedDeclaration extends InferenceOptions {
  /** Default: `TINYHUMANS_API_KEY`, or else `OPENHUMAN_BACKEND_API_KEY`. */
  apiKey?: string | undefined;
  /** Default: `https://api.tinyhumans.ai`. */
  baseUrl?: string | undefined;
  /** Default: `openrouter/deepseek/deepseek-v4-flash`. */
  model?: string | undefined;
  /** Which of the backend's two search routes is used. Default: `parallel`. */
  searchRoute?: 'parallel' | 'exa' | undefined;
  /** The deadline of each call but inference. Default: 120,000. */
  timeoutMs?: number | undefined;
}

export interface ManagedOptions extends ManagedDeclaration, Pick<ProviderOptions, 'fallbacks'> {
  /** For the calls of agents that name no connection. */
  connectionFor?: ConnectionFor | undefined;
}

const KEY_VARIABLES = ['TINYHUMANS_API_KEY', 'OPENHUMAN_BACKEND_API_KEY'];
const INFERENCE_PATH = '/openai/v1';

const isKey = rule(
  'a key of printable characters',
  (key) => typeof key === 'string' && HTTP_RULES.apiKey.test(key),
  is.text.schema,
);

/** @internal */
export const DECLARATION_RULES: Rules<ManagedDeclaration> = {
  apiKey: about(`Default: ${KEY_VARIABLES.join(', or else ')}.`, isKey),
  baseUrl: rule(HTTP_RULES.baseUrl.expected, HTTP_RULES.baseUrl.test, is.text.schema),
  model: about('For agents that name none.', is.text),
  searchRoute: is.oneOf('parallel', 'exa'),
  timeoutMs: about('The deadline of each call but inference.', is.number(1, 240_000)),
  maxRetries: HTTP_RULES.maxRetries,
  rateLimit: HTTP_RULES.rateLimit,
  price: HTTP_RULES.price,
  contextTokens: HTTP_RULES.contextTokens,
  timeouts: HTTP_RULES.timeouts,
  proxy: HTTP_RULES.proxy,
  ca: HTTP_RULES.ca,
  allowInsecureHttp: HTTP_RULES.allowInsecureHttp,
};

const check = optionChecker<ManagedOptions>('managed', {
  ...DECLARATION_RULES,
  fallbacks: HTTP_RULES.fallbacks,
  connectionFor: is.function,
});

/** A variable that is set decides, even if it is blank: another account's key must not stand in for it. */
function keyFromEnvironment(): string {
  const name = KEY_VARIABLES.find((name) => process.env[name] !== undefined);
  if (!name) {
    throw new RookeryError('BACKEND_UNAVAILABLE', `managed: 'apiKey' is not set. Give it, or set ${KEY_VARIABLES[0]}.`);
  }
  if (isKey.test(process.env[name])) return process.env[name] as string;
  throw invalidOption('managed', `'apiKey' comes from ${name}, which is blank or not ${isKey.expected}.`);
}

export interface ManagedSettings {
  provider: Provider;
  baseUrl: string;
  searchRoute: string;
  timeoutMs: number;
  connectionFor: ConnectionFor | undefined;
}

/** The key goes to the keyring, with the provider as its handle. */
export function managedSettings(options: ManagedOptions): ManagedSettings {
  check(options);
  const {
    apiKey = keyFromEnvironment(),
    baseUrl: given = 'https://api.tinyhumans.ai',
    model = 'openrouter/deepseek/deepseek-v4-flash',
    searchRoute = 'parallel',
    timeoutMs = 120_000,
    connectionFor,
    ...rest
  } = options;
  const url = new URL(given);
  const baseUrl = url.origin + url.pathname.replace(/\/+$/, '');
  if (url.username || url.password || url.search || baseUrl.endsWith(INFERENCE_PATH)) {
    throw invalidOption('managed', `'baseUrl' is the backend's root, with no credentials, query or ${INFERENCE_PATH}.`);
  }
  const inference = { ...rest, name: 'managed', baseUrl: baseUrl + INFERENCE_PATH, apiKey, model };
  checkUrl('managed', url, inference);
  return { provider: Provider.openaiCompatible(inference), baseUrl, searchRoute, timeoutMs, connectionFor };
}
