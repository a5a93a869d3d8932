import { isObject } from '../protocol/options.js';
import { type Loose, labelIn, listIn, objectIn, parseJson, stringIn } from './json.js';

/** As much of an error as is read. */
export const MAX_ERROR_SIZE = 64 * 1024;
const MAX_DEPTH = 8;
const ALL_IS_WELL = /^(0|200|ok|success|ping|keep.?alive|heartbeat)$/i;

/** What a server said was wrong, whatever shape it came in. */
export interface Complaint {
  /** The sentences meant for a person. */
  words: string;
  /** The structured fields: codes, types, reasons and the parameter at fault. */
  labels: string;
  /** The HTTP status that the body names. */
  status: number | undefined;
  /** Gemini's `retryDelay`, and the like. */
  retryDelay: string | undefined;
  contextTokens: number | undefined;
}

function pageText(html: string): string {
  return html.replace(/<(script|style)\b[^<]*/gi, ' ').replace(/<[^<>]*>/g, ' ');
}

function gather(said: unknown, into: Complaint, depth: number): void {
  if (depth > MAX_DEPTH || into.words.length > MAX_ERROR_SIZE) return;
  if (typeof said === 'string') {
    const text = said.slice(0, MAX_ERROR_SIZE).trim();
    // Gateways pass on another server's body as a string.
    const nested = /^[[{]/.test(text) ? parseJson(text) : undefined;
    if (nested !== undefined) gather(nested, into, depth + 1);
    else if (!into.words.includes(text)) into.words += `${text[0] === '<' ? pageText(text) : text} `;
  } else if (Array.isArray(said)) for (const each of said.slice(0, 16)) gather(each, into, depth + 1);
  else if (isObject(said)) gatherObject(said, into, depth + 1);
}

function gatherObject(said: Loose, into: Complaint, depth: number): void {
  for (const label of [said.code, said.status, said.status_code, said.statusCode, said.http_code]) {
    if (/^[45]\d\d$/.test(labelIn(label))) into.status ??= Number(label);
  }
  for (const label of [said.code, said.errorCode, said.type, said.status, said.reason, said.param, said.quotaId]) {
    if (typeof label === 'string') into.labels += `${label.slice(0, 128)} `;
  }
  const delay = said.retryDelay ?? said.retry_after;
  if (typeof delay === 'string' || typeof delay === 'number') into.retryDelay ??= String(delay);
  if (typeof said.n_ctx === 'number') into.contextTokens ??= said.n_ctx;
  const place = listIn(said.loc).filter((step) => typeof step !== 'object');
  if (place.length > 0) into.words += `${place.join('.').slice(0, 256)}: `;
  const { message, msg, error, errors, detail, details, violations, innererror, metadata } = said;
  for (const part of [message, msg, error, errors, detail, details, violations, innererror, objectIn(metadata).raw]) {
    gather(part, into, depth);
  }
}

/** Whether a frame that holds no part of a reply is an error, and not a count or a sign of life. */
export function isComplaint(frame: Loose): boolean {
  if (frame.error || frame.detail || listIn(frame.errors).length > 0) return true;
  const labels = [frame.object, frame.type, frame.code, frame.status, frame.status_code, frame.statusCode].map(labelIn);
  if (labels.some((label) => /^[45]\d\d$|error|exception|fail/i.test(label))) return true;
  const words = stringIn(frame.message ?? frame.msg);
  return words !== '' && ![words, ...labels].some((label) => ALL_IS_WELL.test(label));
}

export function readComplaint(said: unknown): Complaint {
  const complaint = { words: '', labels: '', status: undefined, retryDelay: undefined, contextTokens: undefined };
  gather(said, complaint, 0);
  if (complaint.words === '' && said !== undefined) {
    complaint.words = (typeof said === 'string' ? said : JSON.stringify(said)).slice(0, MAX_ERROR_SIZE);
  }
  return complaint;
}
