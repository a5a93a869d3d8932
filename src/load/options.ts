import { randomInt } from 'node:crypto';
import { Provider, type ProviderOptions } from '../index.js';
import {
  invalidOption,
  is,
  isObject,
  nested,
  optionChecker,
  type Rule,
  type Rules,
  required,
  rule,
} from '../protocol/options.js';
import type { Progress } from './report.js';
import { parseThreshold } from './thresholds.js';

/** One value, or a range that each use draws from evenly. */
export type Amount = number | { min: number; max: number };

/** What one request must stay within to count towards goodput. */
export interface Targets {
  ttftMs?: number | undefined;
  tpotMs?: number | undefined;
  latencyMs?: number | undefined;
}

export interface LoadOptions {
  /** From options, a provider is made with retries and throttling off. A ready one is used as it is. */
  provider: Provider | ProviderOptions;
  /** How many conversations are open at once. Give this or `rate`. */
  concurrency?: number | undefined;
  /** Requests a second, whatever the server does. */
  rate?: number | undefined;
  /** Default: `poisson`. */
  arrivals?: 'poisson' | 'constant' | undefined;
  /** How many requests are measured. A request is one message, and every model call up to its answer. */
  requests?: number | undefined;
  /** How long requests are sent for. Those that are open at the end are let finish. */
  durationMs?: number | undefined;
  /** Traffic that comes first, and is not measured. Default: 0. */
  warmupMs?: number | undefined;
  /** Fixes the arrivals, the lengths and the prompts. Default: a new one, so that no cache has seen the prompts. */
  seed?: number | undefined;
  /** Requests in each conversation. Default: 1. */
  turns?: number | undefined;
  /** The pause between an answer and the conversation's next request. Default: 0. */
  thinkMs?: Amount | undefined;
  /** Tool rounds in each request. Default: 0. */
  toolCalls?: number | undefined;
  /** `native`, the default, offers the model a tool. `text` offers none, and sends each result as a message. */
  toolMode?: 'native' | 'text' | undefined;
  /** Default: 0. */
  toolLatencyMs?: Amount | undefined;
  /** Default: 64. */
  toolResultTokens?: Amount | undefined;
  /** The length of each made-up message. Default: 256. */
  inputTokens?: Amount | undefined;
  /** The most tokens in each reply. Default: 128. */
  outputTokens?: Amount | undefined;
  /** The length of a system prompt that all conversations share. Default: 0. */
  sharedPrefixTokens?: number | undefined;
  /** Messages to send in place of made-up ones, in order, and from the top again when they run out. */
  prompts?: readonly string[] | undefined;
  /** Whether each message begins with a tag of its own, which defeats a server's caches. Default: `true`. */
  unique?: boolean | undefined;
  /** Merged into each request's body. */
  extraBody?: Record<string, unknown> | undefined;
  /** For one request, from its scheduled arrival. Default: only the provider's own deadlines. */
  timeoutMs?: number | undefined;
  targets?: Targets | undefined;
  /** Conditions on the report, such as `ttftMs.p99 < 500`. */
  thresholds?: readonly string[] | undefined;
  /** Threads that read streams. Default: the number of cores, up to 8. */
  workers?: number | undefined;
  /** Cancels the open requests. The report then covers what was sent. */
  signal?: AbortSignal | undefined;
  /** Called once a second. */
  onProgress?: ((progress: Progress) => void) | undefined;
}

export const MAX_OPEN_REQUESTS = 100_000;
export const MAX_RATE = 100_000;
const MAX_TOKENS = 1_000_000;

function amount(each: Rule): Rule {
  const range = nested('A range', { min: required(each), max: required(each) });
  return rule(
    `${each.expected}, or a range of those from min to max`,
    (value) => each.test(value) || (isObject(value) && range.test(value) && Number(value.min) <= Number(value.max)),
  );
}

export const isRate = is.number(0.001, MAX_RATE);

export const LOAD_RULES: Rules<LoadOptions> = {
  provider: required(is.object),
  concurrency: is.integer(1, MAX_OPEN_REQUESTS),
  rate: isRate,
  arrivals: is.oneOf('poisson', 'constant'),
  requests: is.integer(1),
  durationMs: is.delay(),
  warmupMs: is.delay(0),
  seed: is.integer(0, 2 ** 32 - 1),
  turns: is.integer(1, 500),
  thinkMs: amount(is.delay(0)),
  toolCalls: is.integer(0, 500),
  toolMode: is.oneOf('native', 'text'),
  toolLatencyMs: amount(is.number(0, 3_600_000)),
  toolResultTokens: amount(is.integer(1, MAX_TOKENS / 4)),
  inputTokens: amount(is.integer(1, MAX_TOKENS)),
  outputTokens: amount(is.integer(1, MAX_TOKENS)),
  sharedPrefixTokens: is.integer(0, MAX_TOKENS),
  prompts: rule(
    'a list of one or more messages, none blank',
    (list) => is.arrayOf(is.text).test(list) && (list as []).length > 0,
  ),
  unique: is.boolean,
  extraBody: is.jsonObject,
  timeoutMs: is.delay(),
  targets: nested<Targets>('targets', { ttftMs: is.number(0), tpotMs: is.number(0), latencyMs: is.number(0) }),
  thresholds: is.arrayOf(is.text),
  workers: is.integer(1, 256),
  signal: is.signal,
  onProgress: is.function,
};

const WHERE = 'The load test';

const checkEach = optionChecker(WHERE, LOAD_RULES);

function checkTogether({ concurrency, rate, arrivals, requests, durationMs, prompts, inputTokens }: LoadOptions): void {
  if ((concurrency === undefined) === (rate === undefined))
    throw invalidOption(WHERE, `give one of 'concurrency' and 'rate'.`);
  if (arrivals && !rate) throw invalidOption(WHERE, `'arrivals' goes with 'rate', and not with 'concurrency'.`);
  if (!requests && !durationMs) throw invalidOption(WHERE, `it has no end. Give 'requests' or 'durationMs'.`);
  if (prompts && inputTokens) throw invalidOption(WHERE, `'prompts' have their own lengths. Leave out 'inputTokens'.`);
}

function providerFor(given: Provider | ProviderOptions): Provider {
  const isReady = Object.isFrozen(given) && 'fallbacks' in given && 'contextTokens' in given;
  if (!isReady) {
    const options = given as ProviderOptions;
    return Provider.openaiCompatible({
      ...options,
      maxRetries: options.maxRetries ?? 0,
      rateLimit: options.rateLimit ?? false,
    });
  }
  if (given.rateLimit !== undefined) return given as Provider;
  throw invalidOption(
    WHERE,
    `this provider would slow down after a 429, and hide it. Make it with 'maxRetries: 0, rateLimit: false', or pass its options in its place.`,
  );
}

export type Settings = ReturnType<typeof settingsOf>;

/** Checks the options, and fills in the defaults. */
export function settingsOf(options: LoadOptions) {
  checkEach(options);
  checkTogether(options);
  return {
    ...options,
    provider: providerFor(options.provider),
    arrivals: options.rate === undefined ? undefined : (options.arrivals ?? 'poisson'),
    warmupMs: options.warmupMs ?? 0,
    seed: options.seed ?? randomInt(2 ** 32),
    turns: options.turns ?? 1,
    thinkMs: options.thinkMs ?? 0,
    toolCalls: options.toolCalls ?? 0,
    toolMode: options.toolMode ?? 'native',
    toolLatencyMs: options.toolLatencyMs ?? 0,
    toolResultTokens: options.toolResultTokens ?? 64,
    inputTokens: options.prompts ? undefined : (options.inputTokens ?? 256),
    outputTokens: options.outputTokens ?? 128,
    sharedPrefixTokens: options.sharedPrefixTokens ?? 0,
    unique: options.unique ?? true,
    targets: options.targets ?? {},
    thresholds: (options.thresholds ?? []).map(parseThreshold),
  };
}

export function hasTargets({ targets }: Pick<Settings, 'targets'>): boolean {
  return Object.values(targets).some((ms) => ms !== undefined);
}
