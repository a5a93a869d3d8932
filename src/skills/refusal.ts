import { asRookeryError, RookeryError } from '../protocol/errors.js';

/** `problem` completes a sentence that starts with the path. */
export function refusal(path: string, problem: string): RookeryError {
  return new RookeryError('INVALID_SKILL', `${path} ${problem}`);
}

/** Gives a code to a failure of the file system. */
export function unreadable(path: string, thrown: unknown): RookeryError {
  return asRookeryError(thrown, 'INVALID_SKILL', `The skills in ${path} cannot be read`);
}
