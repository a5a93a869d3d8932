import { messageOf } from '../protocol/errors.js';
import { isPassingStatus, ModelFailure } from '../protocol/model.js';
import type { Usage } from '../protocol/usage.js';
import { type Complaint, readComplaint } from './complaint.js';
import { kindOf, NEEDS_RESPONSES, windowOf } from './failure-kind.js';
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
