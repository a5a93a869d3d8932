import type { Cancellation } from '../protocol/cancellation.js';
import type { RookeryError } from '../protocol/errors.js';

/** Waits, or rejects as soon as the turn is cancelled. */
export function pause(ms: number, cancellation: Cancellation): Promise<void> {
  return new Promise((resolve, reject) => {
    cancellation.throwIfCancelled();
    const onCancel = (reason: RookeryError): void => {
      clearTimeout(timer);
      reject(reason);
    };
    const timer = setTimeout(() => {
      cancellation.unsubscribe(onCancel);
      resolve();
    }, ms);
    cancellation.subscribe(onCancel);
  });
}
