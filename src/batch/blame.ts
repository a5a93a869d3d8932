import type { RookeryError } from '../index.js';

/**
 * - `row`: it fails alone.
 * - `job`: every row would fail the same way, until someone acts.
 * - `network`: the request never reached the server.
 * - `unclear`: an outage looks like this, and so does a row that breaks the server.
 */
export type Blame = 'row' | 'job' | 'network' | 'unclear';

const UNREACHABLE =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(NET|HOST)(UNREACH|DOWN)|EADDRNOTAVAIL|UND_ERR_CONNECT_TIMEOUT)$/;
const BROKEN_OFF = /^(ECONNRESET|ECONNABORTED|EPIPE|ETIMEDOUT|UND_ERR_(SOCKET|CLOSED))$/;
const MISCONFIGURED = /CERT|SSL|TLS|UNABLE_TO_|^EPROTO$|^HPE_INVALID_CONSTANT$/;

/** `hasOwnModel` says that the row named its model, so that it alone may have named one that does not exist. */
export function blameFor({ code, status, cause }: RookeryError, hasOwnModel: boolean): Blame {
  if (['QUOTA_EXHAUSTED', 'BUDGET_EXCEEDED', 'RUNTIME_CLOSED', 'STORE_FAILED'].includes(code)) return 'job';
  if (code !== 'PROVIDER_ERROR') return 'row';
  if (status === 404) return hasOwnModel ? 'row' : 'job';
  if (status !== undefined) {
    if ([301, 302, 307, 308, 401, 403, 405, 407].includes(status)) return 'job';
    return [429, 502, 503, 504, 529].includes(status) ? 'unclear' : 'row';
  }
  const causeCode = String((cause as NodeJS.ErrnoException | undefined)?.code);
  if (UNREACHABLE.test(causeCode)) return 'network';
  if (BROKEN_OFF.test(causeCode)) return 'unclear';
  return MISCONFIGURED.test(causeCode) ? 'job' : 'row';
}
