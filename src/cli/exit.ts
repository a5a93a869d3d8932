import { asRookeryError, type ErrorCode, RookeryError } from '../protocol/errors.js';
import { printable } from '../protocol/printable.js';

export const EXIT = { success: 0, failure: 1, badUsage: 2 } as const;

const BAD_USAGE: ErrorCode[] = ['INVALID_OPTION', 'INVALID_ID', 'TOO_LARGE', 'INVALID_INPUT', 'OUTPUT_CONFLICT'];

export function badUsage(message: string): RookeryError {
  return new RookeryError('INVALID_OPTION', message);
}

export function printJson(value: object): void {
  console.log(printable(JSON.stringify(value)));
}

/** For `--json`, whose reader looks only at stdout. */
export function printJsonFailure({ code, message, status, usage, sessionId }: RookeryError): void {
  printJson({ error: { code, message, status }, usage, sessionId });
}

/** Prints a failure on stderr, and returns the exit status for it. */
export function reportFailure(thrown: unknown): number {
  const { code, message } = asRookeryError(thrown, 'INTERNAL', 'The command failed');
  console.error(`rookery: ${code}: ${printable(message)}`);
  return BAD_USAGE.includes(code) ? EXIT.badUsage : EXIT.failure;
}
