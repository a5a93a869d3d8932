import { RookeryError } from './errors.js';
import { LIMITS } from './limits.js';
import { type Rule, rule } from './options.js';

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

/** A turn's id has the same form. */
export function checkSessionId(id: unknown, kind = 'session'): asserts id is string {
  const { sessionIdLength } = LIMITS;
  if (typeof id === 'string' && id !== '' && id.length <= sessionIdLength && !/[\p{Cc}\p{Cs}]/u.test(id)) return;
  throw new RookeryError(
    'INVALID_ID',
    `A ${kind}'s id is a string of 1 to ${sessionIdLength} characters, with no control characters. Got ${shown(id)}.`,
  );
}

/** A string that is no id fails with `INVALID_ID`, which says what one is. */
function idRule(kind: string, check: (id: string) => void, schema: object): Rule {
  const test = (id: unknown): boolean => {
    if (typeof id === 'string') check(id);
    return typeof id === 'string';
  };
  return rule(`${kind}'s id`, test, { type: 'string', ...schema });
}

const FREE_TEXT = { minLength: 1, maxLength: LIMITS.sessionIdLength };

export const isAgentId = idRule('an agent', checkAgentId, { pattern: AGENT_ID.source });
export const isSessionId = idRule('a session', checkSessionId, FREE_TEXT);
export const isTurnId = idRule('a turn', (id) => checkSessionId(id, 'turn'), FREE_TEXT);
