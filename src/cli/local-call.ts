import { RookeryError, type Runtime } from '../index.js';
import { answer } from '../server/json-rpc.js';
import { answerApprovals } from './ask-terminal.js';

/** Calls a method in this process. Approvals are put to the terminal, and Ctrl-C cancels. */
export async function localCall(runtime: Runtime, method: string, params: object): Promise<unknown> {
  const stop = new AbortController();
  const cancel = (): void => {
    stop.abort();
    void runtime.close({ drainMs: 0 });
  };
  process.once('SIGINT', cancel).once('SIGTERM', cancel);
  using _asking = answerApprovals(runtime);
  const { result, error } = await answer({ jsonrpc: '2.0', id: 1, method, params }, { runtime, signal: stop.signal });
  if (error) throw new RookeryError(error.data?.code ?? 'INVALID_OPTION', error.message, error.data);
  return result;
}
