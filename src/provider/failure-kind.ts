import { type FailureKind, isPassingStatus, isRefusalStatus } from '../protocol/model.js';
import type { Complaint } from './complaint.js';
import type { Draft } from './wire.js';

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join('|'), 'i');
}

const QUOTA_LABELS = /insufficient_(quota|balance|credit|funds)|billing_|exceeded_current_quota|PerDay/i;
const QUOTA_WORDS = /credit balance is too low|insufficient (balance|credits|funds)/i;
const OVERFLOW_LABELS = /context_(length|window|size)|exceed_context|(prompt|input)_too_long|request_too_large/i;
const OVERFLOW_WORDS = anyOf(
  /maximum (context|prompt|input|model|sequence) (length|size|window)/,
  /context[ _](length|size|window|limit).{0,40}(exceed|overflow|only|too )/,
  /(exceed|overflow|(longer|greater|larger) than|too (long|large) for).{0,60}(context[ _](len|size|window|limit|token|capacity)|max_model_len|token limit)/,
  /(prompt|input|conversation|messages?) (is |are |was )?too (long|large)/,
  /(input|prompt) (token count|tokens|length).{0,40}exceed/,
  /too many (input |prompt )?tokens/,
  /reduce the length of the (messages|prompt|input)/,
  /tokens \+ .?max_new_tokens.? must be/,
);
const WINDOW_SIZES = [
  /(?:context|prompt|model|sequence)[ _](?:length|size|window|limit)(?: is| of|:)?(?: only)? \(?(\d[\d,]{2,})/i,
  /(?:> |with )(\d{3,}) maximum/i,
  /(?:allowed|limit(?: is| of|:)?|must be <=) \(?(\d[\d,]{2,})/i,
];
const TOKENS_REQUESTED = /tokens.{0,40}limit:? (\d{3,}),.{0,24}requested:? ~?(\d+)/i;
const OUTPUT_TOO_LARGE =
  /max_?(completion_?|output_?)?tokens(?!["']:\s*\d).{0,60}(too (large|big|high)|\d > \d|<=|(less|greater|larger) than|at most|exceed|above|range|between)/i;
const COUNTS_INPUT = /input.? (tokens|length)|inputs|prompt|in the messages/i;
const CONTENT_NOT_SUPPORTED = anyOf(
  /\b(image|audio|video|vision|multi-?modal|content\b)[^.]{0,40}(not|n't|only|un) ?supported/,
  /((not|n't|no endpoints found that) support|unsupported)[^.]{0,30}\b(image|audio|video|vision|multi-?modal|content\b)/,
  /not a multi-?modal model/,
);
const BAD_KEY = anyOf(
  /(incorrect|invalid|wrong|missing|expired|a valid)[ _](x-)?api[ _-]?key/,
  /api[ _-]?key (is |was |has )?(not valid|not found|invalid|incorrect|missing|expired|revoked)/,
);
const NO_SUCH_MODEL = anyOf(
  /\b(invalid|unknown|unsupported|unavailable|no such|not a valid)[ _]model/,
  /\bmodel:?[ _](\S+ )?(is |was |does |has been )?(not[ _](found|exist|available)|no longer|decommissioned|deprecated|retired)/,
);
export const NEEDS_RESPONSES =
  /v1\/responses|responses (api|endpoint)|tools with reasoning|reasoning\w* .{0,40}with .{0,12}tools/i;

/** An error may quote the request's messages, and what a user wrote there is not the server's verdict. */
function withoutEcho(words: string): string {
  const start = words.search(/["']role["']: ?["']/);
  const end = Math.max(words.lastIndexOf(']'), words.lastIndexOf('}'));
  return start < 0 ? words : words.slice(0, start) + (end > start ? words.slice(end) : '');
}

/** No wait helps a request that is larger than a whole period's allowance. */
function outgrowsRateLimit(words: string): boolean {
  const [, limit, requested] = TOKENS_REQUESTED.exec(words) ?? [];
  return Number(requested) > Number(limit);
}

/** The structured fields decide first, since servers use the same sentence for different faults. */
export function kindOf(status: number | undefined, complaint: Complaint, draft: Draft): FailureKind {
  const { labels } = complaint;
  const words = withoutEcho(complaint.words);
  if (status === 402 || QUOTA_LABELS.test(labels)) return 'quota';
  if (status === 401 || /API_KEY_INVALID|invalid_api_key/.test(labels)) return 'auth';
  if (OVERFLOW_LABELS.test(labels)) return 'overflow';
  if (status === 429) return outgrowsRateLimit(words) ? 'overflow' : 'rate-limit';
  if (QUOTA_WORDS.test(words)) return 'quota';
  if (OUTPUT_TOO_LARGE.test(words) && !COUNTS_INPUT.test(words)) return 'output-limit';
  if (status === 413 || OVERFLOW_WORDS.test(words)) return 'overflow';
  if (/tool_use_failed|output_parse_failed|json_validate_failed/.test(labels)) return 'transient';
  if (isRefusalStatus(status) || (status === 500 && /support/i.test(words))) {
    if (BAD_KEY.test(words)) return 'auth';
    if (NO_SUCH_MODEL.test(`${words} ${labels}`) || NEEDS_RESPONSES.test(words)) return 'permanent';
    if (draft.dialect.adapt(`${complaint.words} ${labels}`, draft.used, draft.request)) return 'adapted';
  }
  if (isRefusalStatus(status) || CONTENT_NOT_SUPPORTED.test(words)) return 'refused';
  if (status === 403) return 'auth';
  return status === undefined || isPassingStatus(status) ? 'transient' : 'permanent';
}

/** The most tokens that a request may have, if an overflow error names it. */
export function windowOf({ contextTokens, words }: Complaint): number | undefined {
  const named = WINDOW_SIZES.map((pattern) => pattern.exec(withoutEcho(words))?.[1]).find(Boolean);
  return contextTokens ?? (named ? Number(named.replaceAll(',', '')) : undefined);
}
