import { RookeryError } from '../../protocol/errors.js';

interface Stoppable {
  stop(reason: RookeryError): void;
}

/** One listener for each signal, however many turns share it: Node walks all of a signal's listeners to add one. */
class Watch {
  readonly mail = new Set<Stoppable>();

  handleEvent({ target }: Event): void {
    const reason = cancelledBy(target as AbortSignal);
    for (const mail of [...this.mail].reverse()) mail.stop(reason);
  }
}

const watches = new WeakMap<AbortSignal, Watch>();

export function cancelled(): RookeryError {
  return new RookeryError('CANCELLED', 'The turn was cancelled.');
}

export function cancelledBy(signal: AbortSignal): RookeryError {
  return new RookeryError('CANCELLED', `The turn was cancelled by its 'signal'.`, { cause: signal.reason });
}

export function stopOnAbort(signal: AbortSignal, mail: Stoppable): void {
  let watch = watches.get(signal);
  if (!watch) {
    watch = new Watch();
    watches.set(signal, watch);
    signal.addEventListener('abort', watch);
  }
  watch.mail.add(mail);
}

export function forgetAbort(signal: AbortSignal, mail: Stoppable): void {
  const watch = watches.get(signal);
  if (!watch?.mail.delete(mail) || watch.mail.size > 0) return;
  signal.removeEventListener('abort', watch);
  watches.delete(signal);
}
