import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for `ms`, and resolves to `true`; or to `false`, as soon as `signal` aborts. */
export function pause(ms: number, signal: AbortSignal, { ref = true } = {}): Promise<boolean> {
  return sleep(ms, true, { signal, ref }).catch(() => false);
}
