import { messageOf } from './errors.js';

export function warn(what: string, thrown: unknown): void {
  const detail = thrown instanceof Error ? thrown.stack : undefined;
  process.emitWarning(`${what}: ${messageOf(thrown)}`, { type: 'RookeryWarning', detail });
}

/** Calls the host's code so that neither a throw nor a rejection can reach the caller, or crash the process. */
export function callGuarded<Argument>(what: string, listener: (value: Argument) => unknown, value: Argument): void {
  try {
    const result = listener(value);
    if (result instanceof Promise) result.catch((thrown) => warn(`${what} threw`, thrown));
  } catch (thrown) {
    warn(`${what} threw`, thrown);
  }
}
