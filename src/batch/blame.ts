import type { ErrorCode, RookeryError } from '../index.js';
import { isPassingStatus } from '../protocol/model.js';

/**
 * - `row`: it fails alone.
 * - `refusal`: most likely the row's, though some servers answer a bad key or model in the same way.
 * - `unclear`: an outage looks like this, and so does a row that breaks the server or its rules.
 * - `outage`: the request never reached the server, or was told to wait.
 * - `job`: every row would fail the same way, until someone acts.
 */
type Blame = 'row' | 'refusal' | 'unclear' | 'outage' | 'job';

const UNREACHABLE =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(NET|HOST)(UNREACH|DOWN)|EADDRNOTAVAIL|UND_ERR_CONNECT_TIMEOUT)$/;
const MISCONFIGURED = /CERT|SSL|TLS|UNABLE_TO_|^EPROTO$|^HPE_INVALID_CONSTANT$/;

const JOBS_FAULT: ErrorCode[] = [
  'QUOTA_EXHAUSTED',
  'BUDGET_EXCEEDED',
  'RUNTIME_CLOSED',
  'STORE_FAILED',
  'AGENT_NOT_FOUND',
];
/** The queue is full or refuses commands, or the turn or its agent was taken away. */
const CLUSTERS_FAULT: ErrorCode[] = [
  'MAILBOX_FULL',
  'BACKEND_UNAVAILABLE',
  'TURN_NOT_FOUND',
  'CANCELLED',
  'AGENT_REMOVED',
  'RESOLVE_FAILED',
];
/** A node says these of how it or its agent is set up, which the job cannot check before it starts. */
const SETUPS_FAULT: ErrorCode[] = [
  'INVALID_OPTION',
  'MCP_FAILED',
  'INVALID_SKILL',
  'JAIL_UNAVAILABLE',
  'MISSING_PACKAGE',
];

interface Circumstances {
  /** The row named another model, so that it alone may have named one that does not exist. */
  hasOwnModel?: boolean;
  /** It ran on a cluster. */
  isRemote?: boolean;
}

export function blameFor({ code, status, cause }: RookeryError, { hasOwnModel, isRemote }: Circumstances = {}): Blame {
  if (JOBS_FAULT.includes(code)) return 'job';
  if (isRemote && CLUSTERS_FAULT.includes(code)) return 'outage';
  if (isRemote && SETUPS_FAULT.includes(code)) return 'unclear';
  if (code === 'TIMEOUT') return 'unclear';
  if (code !== 'PROVIDER_ERROR') return 'row';
  if (status === undefined) {
    const causeCode = String((cause as NodeJS.ErrnoException | undefined)?.code);
    if (UNREACHABLE.test(causeCode)) return 'outage';
    return MISCONFIGURED.test(causeCode) ? 'job' : 'unclear';
  }
  if (status === 429) return 'outage';
  if (status === 403 || isPassingStatus(status)) return 'unclear';
  if (status < 400 || [401, 405, 407].includes(status) || (status === 404 && !hasOwnModel)) return 'job';
  return 'refusal';
}

/** Whether the server turned the request down, as against failing at it. */
export function isRefusal({ status }: RookeryError): boolean {
  return status !== undefined && status !== 429 && !isPassingStatus(status);
}

/** Who is to blame for `original`, given that a request with nothing of any row in it has failed too. */
export function blameForProbe(error: RookeryError, original: RookeryError): 'row' | 'outage' | 'job' {
  if (blameFor(error) === 'job' || SETUPS_FAULT.includes(error.code)) return 'job';
  if (CLUSTERS_FAULT.includes(error.code)) return 'outage';
  if (!isRefusal(error)) return error.code === 'PROVIDER_ERROR' || error.code === 'TIMEOUT' ? 'outage' : 'row';
  // A server that refuses the probe for a reason of its own is at least working.
  return error.status === 403 || error.message === original.message ? 'job' : 'row';
}
