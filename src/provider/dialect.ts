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
const BAD_SCHEMA = /invalid (json )?schema|schema (is invalid|conversion)|grammar/i;
const BAD_SIGNATURE = /(invalid|corrupt\w*).{0,12}(signature|encrypted)|could not be (verified|decrypted)/i;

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

/** What one model at one endpoint has been seen to refuse. */
export class Dialect {
  /** Marks the extras that this model made. It is a hash, so it shows nothing of the URL. */
  readonly source: string;
  #refused = 0;
  /** A fault in one schema or one signature says nothing of the next, so these are remembered one by one. */
  #badSchemas: LRUCache<string, true> | undefined;
  #badExtras: WeakSet<object> | undefined;

  constructor(source: string) {
    this.source = source;
  }

  takes(feature: number): boolean {
    return (this.#refused & feature) === 0;
  }

  takesSchema(schema: object): boolean {
    return this.takes(Feature.responseFormat) && !this.#badSchemas?.has(schemaKey(schema));
  }

  takesExtras(extras: { source: string }): boolean {
    return extras.source === this.source && this.takes(Feature.extras) && !this.#badExtras?.has(extras);
  }

  /**
   * Learns from a refusal, and says whether the request will now be different. It goes by the features that this
   * request `used`, not by what was known before, since many requests in flight may get the same refusal.
   */
  learn(words: string, used: number, request: ModelRequest): boolean {
    const feature = REFUSALS.find(([candidate, matches]) => used & candidate && matches(words))?.[0];
    if (!feature) return false;
    if (feature === Feature.responseFormat && request.responseSchema && BAD_SCHEMA.test(words)) {
      this.#badSchemas ??= new LRUCache({ max: 256 });
      this.#badSchemas.set(schemaKey(request.responseSchema), true);
    } else if (feature === Feature.extras && BAD_SIGNATURE.test(words)) {
      this.#badExtras ??= new WeakSet();
      for (const message of request.messages) {
        if (message.role === 'assistant' && message.extras) this.#badExtras.add(message.extras);
      }
    } else this.#refused |= feature;
    return true;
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
