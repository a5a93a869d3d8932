import { asRookeryError, type ErrorData, RookeryError } from '../protocol/errors.js';
import { inMiB, LIMITS } from '../protocol/limits.js';
import type { Store } from '../protocol/store.js';
import { endsWithin } from '../protocol/waits.js';

export type Method = keyof Store;
export type Result<Name extends Method> = Awaited<ReturnType<Store[Name]>>;

/** What crosses a store port, in batches. */
export type Call = [id: number, method: Method, ...args: unknown[]];
export type Answer = [id: number, value: unknown, error?: ErrorData];

/** How long anyone waits for the store. */
export const DEADLINE_MS = 60_000;

export function storeFailure(thrown: unknown, method: Method): RookeryError {
  return asRookeryError(thrown, 'STORE_FAILED', `The store's ${method} failed`);
}

export function checkHistorySize(size: number): void {
  if (size <= LIMITS.historySize) return;
  throw new RookeryError(
    'TOO_LARGE',
    `This session holds ${inMiB(size)}, and at most ${inMiB(LIMITS.historySize)} can be loaded. Start a new session.`,
  );
}

/** Where `Store.read` starts in a transcript of `length` records. */
export function sliceStart(from: number, length: number): number {
  return from < 0 ? Math.max(length + from, 0) : Math.min(from, length);
}

/** Resolves to whether `work` settled before the deadline. Keeps the process alive meanwhile. */
export function settlesInTime(work: Promise<unknown>): Promise<boolean> {
  return endsWithin(work, DEADLINE_MS);
}
