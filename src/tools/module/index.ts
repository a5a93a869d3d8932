import type { Services } from '../../protocol/builtin.js';
import { asRookeryError } from '../../protocol/errors.js';
import { ModulePools } from './pools.js';

/** Runs the default export of `module`, a file URL, on another thread. Resolves to its result, already as text. */
export async function runModule(
  module: string,
  input: unknown,
  site: object,
  signal: AbortSignal,
  services: Services,
): Promise<unknown> {
  signal.throwIfAborted();
  const { text, isError } = await services
    .get(ModulePools)
    .run({ module, input, site }, signal)
    .catch((thrown) => {
      signal.throwIfAborted();
      throw thrown?.name === 'DataCloneError'
        ? asRookeryError(thrown, 'INVALID_OPTION', 'the input of a module tool must be plain data')
        : asRookeryError(thrown, 'WORKER_CRASHED', "the tool's thread died before it gave a result");
    });
  if (isError) throw new Error(text);
  return text;
}
