import { RookeryError } from '../protocol/errors.js';
import { about, is, type Rule, required, rule } from '../protocol/options.js';

export const MEMORY_LIMITS = {
  textSize: 8000,
  querySize: 1000,
  recalled: 50,
  page: 1000,
  sharedNamespaces: 16,
  callsInFlight: 100_000,
} as const;

export const DEFAULT_RECALLED = 5;

const SHARED_NAME = /^[a-z0-9][a-z0-9_-]{0,63}$/;

function textUpTo(maxLength: number, what: string, advice: string): Rule {
  const test = (text: unknown): boolean => {
    if (typeof text !== 'string' || text.length <= maxLength) return is.text.test(text);
    throw new RookeryError('TOO_LARGE', `${what} is at most ${maxLength} characters, not ${text.length}. ${advice}`);
  };
  return rule(is.text.expected, test, { type: 'string', maxLength });
}

export const isSharedName = rule(
  `1 to 64 lower-case letters, digits, '_' and '-'`,
  (name) => typeof name === 'string' && SHARED_NAME.test(name),
  { type: 'string', pattern: SHARED_NAME.source },
);

/** The parameters that the tools and the operations have in common. */
export const PARAMS = {
  text: required(
    about(
      'One fact, in words that make sense by themselves.',
      textUpTo(MEMORY_LIMITS.textSize, 'A memory', 'Split it into several.'),
    ),
  ),
  query: required(
    about(
      'A question, or words that the memory would have.',
      textUpTo(MEMORY_LIMITS.querySize, 'A query', 'Keep to the words that matter.'),
    ),
  ),
  limit: about(`The most memories to give. Default: ${DEFAULT_RECALLED}.`, is.integer(1, MEMORY_LIMITS.recalled)),
  id: required(
    about(
      `The memory's id.`,
      rule(`a memory's id, of 16 hexadecimal digits`, (id) => typeof id === 'string' && /^[\da-f]{16}$/.test(id), {
        type: 'string',
      }),
    ),
  ),
};
