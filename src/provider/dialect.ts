import { LRUCache } from 'lru-cache';
import type { ModelRequest } from '../protocol/model.js';
import { digest } from './json.js';

/** The parts of a request that some servers refuse, and that a request can do without. Each is one bit. */
export const Feature = {
  maxTokens: 1,
  streamOptions: 2,
  extras: 4,
  responseFormat: 8,
  providerIds: 16,
  encryptedReasoning: 32,
} as const;

const NOT_KNOWN =
  /unsupported|not support|n't support|unknown|unrecogni[sz]ed|unexpected|not (allowed|permitted|accepted|available)|extra|additional prop|deprecated|instead/i;
const WANTED = /missing|must be passed|is required/i;
const CALL_ID = /call.?id|tool_(calls|use)\W+(\d+\W+)?id\b/i;

/** How a server's words show that it takes a feature, but not this value of it. */
const FAULTY_VALUES: Partial<Record<number, RegExp>> = {
  [Feature.responseFormat]: /invalid (json )?schema|schema (is invalid|conversion)|grammar/i,
  [Feature.extras]: /(invalid|corrupt\w*).{0,12}(signature|encrypted)|could not be (verified|decrypted)/i,
};

/** How a server's words show that it refuses a feature. The first match counts. */
const REFUSALS: [feature: number, matches: (words: string) => boolean][] = [
  [Feature.maxTokens, (words) => /max_tokens/.test(words) && NOT_KNOWN.test(words)],
  [Feature.streamOptions, (words) => /stream_?options|include_?usage/i.test(words)],
  [Feature.responseFormat, (words) => /response.?(format|schema)|json.schema|text\.format|structured out/i.test(words)],
  [Feature.providerIds, (words) => CALL_ID.test(words) && /length|too long|pattern|a-z/i.test(words)],
  [Feature.encryptedReasoning, (words) => /encrypted.content|\binclude\b/i.test(words) && NOT_KNOWN.test(words)],
  [
    Feature.extras,
    (words) =>
      /reasoning(_content|_details|\b)|extra_content|signature|encrypted/i.test(words)
        ? !WANTED.test(words)
        : /messages/.test(words) && /extra (input|field)|additional prop|unknown (field|name|param)/i.test(words),
  ],
];

/** The features that one request is trying to do without, since a refusal named them. */
interface Trial {
  dropped: number;
  /** Those of them whose value was at fault, and not the feature itself. */
  faulty: number;
}

/**
 * What one model at one endpoint has been seen to refuse. An error may name a feature only because it quotes the
 * request, so nothing is remembered until that request has succeeded without it.
 */
export class Dialect {
  /** Marks the extras that this model made. It is a hash, so it shows nothing of the URL. */
  readonly source: string;
  #refused = 0;
  /** A fault in one schema or one signature says nothing of the next, so these are remembered one by one. */
  #badSchemas: LRUCache<string, true> | undefined;
  #badExtras: WeakSet<object> | undefined;
  /** By the request's messages, which are the same array in each of its attempts. */
  #trials: WeakMap<object, Trial> | undefined;

  constructor(source: string) {
    this.source = source;
  }

  /** The features to leave out of a request. */
  refusedIn({ messages }: ModelRequest): number {
    return this.#refused | (this.#trials?.get(messages)?.dropped ?? 0);
  }

  takesSchema(schema: object): boolean {
    return !this.#badSchemas?.has(schemaKey(schema));
  }

  takesExtras(extras: { source: string }): boolean {
    return extras.source === this.source && !this.#badExtras?.has(extras);
  }

  /** Takes a refusal of a request that `used` these features, and says whether its next attempt will be different. */
  adapt(words: string, used: number, { messages }: ModelRequest): boolean {
    const feature = REFUSALS.find(([candidate, matches]) => used & candidate && matches(words))?.[0];
    if (!feature) {
      this.#trials?.delete(messages);
      return false;
    }
    this.#trials ??= new WeakMap();
    const trial = this.#trials.get(messages) ?? { dropped: 0, faulty: 0 };
    trial.dropped |= feature;
    if (FAULTY_VALUES[feature]?.test(words)) trial.faulty |= feature;
    this.#trials.set(messages, trial);
    return true;
  }

  /** A request has succeeded, so what it had to drop is remembered. */
  confirm({ messages, responseSchema }: ModelRequest): void {
    const trial = this.#trials?.get(messages);
    if (!trial) return;
    this.#trials?.delete(messages);
    this.#refused |= trial.dropped & ~trial.faulty;
    if (trial.faulty & Feature.responseFormat && responseSchema) {
      this.#badSchemas ??= new LRUCache({ max: 256 });
      this.#badSchemas.set(schemaKey(responseSchema), true);
    }
    if (trial.faulty & Feature.extras) {
      this.#badExtras ??= new WeakSet();
      for (const message of messages) {
        if (message.role === 'assistant' && message.extras) this.#badExtras.add(message.extras);
      }
    }
  }
}

function schemaKey(schema: object): string {
  return digest(JSON.stringify(schema), 16);
}

const dialects = new LRUCache<string, Dialect>({ max: 1024 });

export function dialectOf(wire: string, baseUrl: string, model: string): Dialect {
  const key = `${wire} ${baseUrl.replace(/\/*([?#].*)?$/, '')} ${model}`;
  let dialect = dialects.get(key);
  if (!dialect) {
    dialect = new Dialect(digest(key, 16));
    dialects.set(key, dialect);
  }
  return dialect;
}
