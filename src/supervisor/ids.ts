import { RookeryError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';

const AGENT_ID = /^[a-z0-9][a-z0-9_-]{0,63}$/;

function shown(id: unknown): string {
  return typeof id === 'string' ? JSON.stringify(id.slice(0, 80)) : `a value of type ${typeof id}`;
}

export function checkAgentId(id: unknown): asserts id is string {
  if (typeof id === 'string' && AGENT_ID.test(id)) return;
  throw new RookeryError(
    'INVALID_ID',
    `An agent's id is 1 to 64 lower-case letters, digits, '_' and '-', and starts with a letter or digit. Got ${shown(id)}.`,
  );
}

export function checkSessionId(id: unknown): asserts id is string {
  const { sessionIdLength } = LIMITS;
  if (typeof id === 'string' && id !== '' && id.length <= sessionIdLength && !/[\p{Cc}\p{Cs}]/u.test(id)) return;
  throw new RookeryError(
    'INVALID_ID',
    `A session's id is a string of 1 to ${sessionIdLength} characters, with no control characters. Got ${shown(id)}.`,
  );
}
