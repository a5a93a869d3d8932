import type { Address } from '../../protocol/endpoint.js';
import { RookeryError } from '../../protocol/errors.js';
import { CREDENTIAL_NAME, masker, SHORTEST_CREDENTIAL } from '../../protocol/masking.js';
import { withDeadline } from '../../protocol/waits.js';
import { readComplaint } from '../../provider/complaint.js';
import { safeCause } from '../../provider/failures.js';
import { parseJson, toJson } from '../../provider/json.js';
import { redactor } from '../../provider/secrets.js';

export interface JsonRequest {
  /** How a message names the server. */
  server: string;
  /** With its query. It goes after the address's `baseUrl`. */
  path: string;
  /** With one, the request is a POST. */
  body?: object | undefined;
  timeoutMs: number;
  signal?: AbortSignal | undefined;
}

export interface JsonAnswer {
  status: number;
  /** `undefined` if the body is not JSON. */
  json: unknown;
  /** What the server said was wrong, as one short line. */
  complaint(): string;
}

/** The credentials in these headers, without a scheme such as `Bearer`. */
function credentialsIn(headers: Address['headers'] = {}): string[] {
  return Object.entries(headers)
    .flatMap(([name, value]) => (CREDENTIAL_NAME.test(name) ? value.replace(/^\w+ +/, '') : []))
    .filter((value) => value.length >= SHORTEST_CREDENTIAL);
}

/** Asks a JSON API, with no retry and no redirect. Neither the answer nor an error holds the address's credentials. */
export async function requestJson(
  address: Address,
  { server, path, body, timeoutMs, signal = new AbortController().signal }: JsonRequest,
): Promise<JsonAnswer> {
  const { roundTrip } = await import('./round-trip.js');
  const redact = (text: string): string => redactor(address, undefined)(text);
  const overdue = () => new RookeryError('TIMEOUT', `${server} gave no answer in ${timeoutMs} ms.`);
  const request = { server, url: new URL(address.baseUrl + path), body: body && toJson(body) };

  const { status, text } = await withDeadline(signal, timeoutMs, overdue, (signal) =>
    roundTrip(address, { ...request, signal }),
  ).catch((thrown) => {
    if (signal.aborted || thrown instanceof RookeryError) throw thrown;
    const cause = safeCause(thrown, redact);
    throw new RookeryError('BACKEND_FAILED', `${server} could not be reached, or broke off: ${cause.message}.`, {
      cause,
    });
  });
  if (status >= 300 && status < 400) {
    const message = `${server} answered ${status}. Redirects are not followed: give the address of the API itself.`;
    throw new RookeryError('BACKEND_FAILED', message, { status });
  }
  const json = parseJson(masker(credentialsIn(address.headers))(text));
  return { status, json, complaint: () => redact(readComplaint(json ?? text).words).replace(/\.$/, '') };
}
