import { messageOf } from '../protocol/errors.js';
import { type FailureKind, isPassingStatus, isRefusalStatus, ModelFailure } from '../protocol/model.js';
import type { Usage } from '../protocol/usage.js';
import { type Complaint, readComplaint } from './complaint.js';
import type { Fault } from './fault.js';
import { retryAfterMs } from './retry-after.js';
import type { Draft } from './wire.js';

/** What is known of an attempt that failed. */
export interface Attempt {
  /** How a message names the server. */
  server: string;
  draft: Draft;
  usage: Usage | undefined;
  redact(text: string): string;
}

/** The start of a response that is not a success. */
export interface ErrorHead {
  status: number;
  headers: Record<string, string>;
}

const QUOTA_LABELS = /insufficient_(quota|balance|credit|funds)|billing_|exceeded_current_quota|PerDay/i;
const QUOTA_WORDS = /credit balance is too low|insufficient (balance|credits|funds)/i;
const OVERFLOW_LABELS = /context_(length|window|size)|exceed_context|(prompt|input)_too_long|request_too_large/i;
const OVERFLOW_WORDS = new RegExp(
  [
    'maximum (context|prompt|input|model|sequence) (length|size|window)',
    'context[ _](length|size|window|limit).{0,40}(exceed|overflow|only|too )',
    '(exceed|overflow|(longer|greater|larger) than|too (long|large) for).{0,60}(context|max_model_len|token limit)',
    '(prompt|input|conversation|messages?) (is |are |was )?too (long|large)',
    '(input|prompt) (token count|tokens|length).{0,40}exceed',
    'too many (input |prompt )?tokens',
    'reduce the length of the (messages|prompt|input)',
    'tokens \\+ .?max_new_tokens.? must be',
  ].join('|'),
  'i',
);
const WINDOW_SIZES = [
  /(?:context|prompt|model|sequence)[ _](?:length|size|window|limit)(?: is| of|:)?(?: only)? \(?(\d[\d,]{2,})/i,
  /(?:> |with )(\d{3,}) maximum/i,
  /(?:allowed|limit(?: is| of|:)?|must be <=) \(?(\d[\d,]{2,})/i,
];
const NEEDS_RESPONSES =
  /v1\/responses|responses (api|endpoint)|tools with reasoning|reasoning\w* .{0,40}with .{0,12}tools/i;

/** The status that an error inside a 200 stands for, when it names none. */
const IMPLIED_STATUS: [RegExp, number][] = [
  [/rate.?limit|too.many.requests|resource.exhausted/i, 429],
  [/authenticat|unauthorized|invalid.api.key/i, 401],
  [/invalid.(request|argument|prompt|image)|bad.?request|not.found|content.(filter|policy)/i, 400],
];

const ADVICE: Partial<Record<number, string>> = {
  401: "Check 'apiKey'.",
  404: "Check 'baseUrl' and 'model'.",
  405: "Check 'baseUrl'.",
  407: "Put the proxy's user and password in its URL.",
};

/** The structured fields decide first, since servers use the same sentence for different faults. */
function kindOf(status: number | undefined, { words, labels }: Complaint, draft: Draft): FailureKind {
  if (status === 402 || QUOTA_LABELS.test(labels)) return 'quota';
  if (status === 401 || /API_KEY_INVALID|invalid_api_key/.test(labels)) return 'auth';
  if (OVERFLOW_LABELS.test(labels)) return 'overflow';
  if (status === 429) return 'rate-limit';
  if (QUOTA_WORDS.test(words)) return 'quota';
  if (status === 413 || OVERFLOW_WORDS.test(words)) return 'overflow';
  if (status === 403) return 'auth';
  if (/tool_use_failed|output_parse_failed|json_validate_failed/.test(labels)) return 'transient';
  const mayBeRefusal = status === 400 || status === 422 || (status === 500 && /support/i.test(words));
  if (mayBeRefusal && !NEEDS_RESPONSES.test(words)) {
    if (draft.dialect.learn(`${words} ${labels}`, draft.used, draft.request)) return 'adapted';
  }
  if (isRefusalStatus(status)) return 'refused';
  return status === undefined || isPassingStatus(status) ? 'transient' : 'permanent';
}

function windowOf({ contextTokens, words }: Complaint): number | undefined {
  const named = WINDOW_SIZES.map((pattern) => pattern.exec(words)?.[1]).find(Boolean);
  return contextTokens ?? (named ? Number(named.replaceAll(',', '')) : undefined);
}

function adviceFor(status: number | undefined, { words }: Complaint, head: ErrorHead | undefined, attempt: Attempt) {
  if (head && head.status < 400) {
    const target = attempt.redact((head.headers.location ?? '').replace(/[?#].*/, '').replace(/\/\/[^/]*@/, '//'));
    return `Redirects are not followed: set 'baseUrl' to the API's own address. This one led to '${target}'.`;
  }
  if (NEEDS_RESPONSES.test(words)) return "Use Provider.openaiResponses, or for Azure api: 'responses'.";
  return ADVICE[status ?? 0];
}

/** Classifies what a server said or did wrong. `head` is absent for a fault inside a successful response. */
export function explainFault(fault: Fault, head: ErrorHead | undefined, attempt: Attempt): ModelFailure {
  const complaint = readComplaint(fault.said);
  const { words, labels } = complaint;
  const implied = () => complaint.status ?? IMPLIED_STATUS.find(([pattern]) => pattern.test(labels || words))?.[1];
  const status = head?.status ?? (fault.kind ? undefined : implied());
  const kind = fault.kind ?? kindOf(status, complaint, attempt.draft);
  const said = attempt.redact(words);
  const advice = adviceFor(status, complaint, head, attempt);
  const statement = `${attempt.server} ${fault.summary}${said && `: ${said}`}`;
  return new ModelFailure(kind, `${statement}${/[.!?…]$/.test(statement) ? '' : '.'}${advice ? ` ${advice}` : ''}`, {
    status,
    usage: attempt.usage,
    cause: said
      ? Object.assign(new Error(said), { code: attempt.redact(labels).split(' ')[0] || undefined })
      : undefined,
    retryAfterMs: retryAfterMs(head?.headers ?? {}, complaint, kind === 'rate-limit'),
    contextTokens: kind === 'overflow' ? windowOf(complaint) : undefined,
  });
}

/** The codes of connection errors that another attempt would meet again, and the way out of each. */
const LASTING: [RegExp, string][] = [
  [/^ENOTFOUND$/, "Check the host name in 'baseUrl', or set 'proxy' if this network needs one."],
  [/ALTNAME/, "Set 'baseUrl' to a name that the certificate covers."],
  [/EXPIRED|NOT_YET_VALID/, "Renew the certificate, or check this machine's clock."],
  [
    /CERT|UNABLE_TO_|INVALID_(CA|PURPOSE)/,
    "If a private authority signed its certificate, set 'ca' to that authority's PEM.",
  ],
  [/WRONG_VERSION|PACKET_LENGTH|UNSUPPORTED_PROTOCOL/, "It may not speak TLS: check the scheme in 'baseUrl'."],
  [/^UND_ERR_(INVALID_ARG|NOT_SUPPORTED)$|^ERR_INVALID_URL$/, "Check 'baseUrl', 'headers' and 'proxy'."],
  [/^HPE_INVALID_CONSTANT$/, "It may not speak HTTP: check 'baseUrl'."],
];

/** A copy of an error with nothing in it but its redacted message and its code. */
export function safeCause(thrown: unknown, redact: Attempt['redact']): Error {
  const { code, errors } = Object(thrown) as { code?: unknown; errors?: unknown[] };
  const message = messageOf(thrown) || (Array.isArray(errors) ? errors.map(messageOf).join(', ') : '');
  return Object.assign(new Error(redact(message)), { code: typeof code === 'string' ? redact(code) : undefined });
}

/** Classifies an error of the connection itself. */
export function explainError(thrown: unknown, { server, redact, usage }: Attempt): ModelFailure {
  const { code, status } = Object(thrown) as { code?: string; status?: number };
  const cause = safeCause(thrown, redact);
  const lasting =
    status === undefined || isPassingStatus(status) || status === 429
      ? LASTING.find(([pattern]) => pattern.test(code ?? ''))?.[1]
      : (status === 407 && ADVICE[status]) || "Check 'proxy', or list the host in NO_PROXY.";
  const advice = lasting ?? (code === 'ECONNREFUSED' ? "Check that it is running, and 'baseUrl'." : '');
  const message = `${server} could not be reached, or broke off: ${cause.message}. ${advice}`.trimEnd();
  return new ModelFailure(lasting ? 'permanent' : 'transient', message, { status, cause, usage });
}
