import { getSystemErrorMap } from 'node:util';
import { Reach } from '../../../access/reach.js';
import type { Task } from '../inputs.js';

/** Gives `work` the call's reach, and words a system error by the path that the model gave and not the pinned one. */
export function task<Given extends Task<{ path?: string }>, Result>(
  work: (reach: Reach, given: Given) => Result,
): (given: Given) => Result {
  return (given) => {
    try {
      return work(new Reach(given.scope), given);
    } catch (thrown) {
      const [code, reason] = getSystemErrorMap().get((thrown as NodeJS.ErrnoException).errno ?? 0) ?? [];
      throw code ? new Error(`Cannot use '${given.input.path ?? '.'}': ${reason} (${code}).`) : thrown;
    }
  };
}
