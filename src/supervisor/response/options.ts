import type { RookeryError } from '../../protocol/errors.js';
import { is, optionChecker } from '../../protocol/options.js';

/** What an AI SDK stream does about text that a retry makes void. */
export type OnRetry = 'fail' | 'reset' | 'hold';

export interface ResponseOptions {
  /** `sse`, the default, sends the turn's events. `ai-sdk` sends the AI SDK's UI message stream. */
  format?: 'sse' | 'ai-sdk' | undefined;
  /** `false` leaves out the model's reasoning. */
  reasoning?: boolean | undefined;
  /** `false` leaves out tool calls and results. Approvals are always sent. */
  tools?: boolean | undefined;
  /** What the browser is told of a failed turn. By default, only its code: a message may name hosts and paths. */
  errorMessage?: ((error: RookeryError) => string | undefined) | undefined;
  /**
   * For `ai-sdk`. `fail` ends the stream with an error unless the retry repeats what was sent. `reset` takes it back,
   * which only AI SDK 7 can read. `hold` sends each step's text once the step is whole. Default: `fail`, or `hold` for a
   * turn with an `output` schema.
   */
  onRetry?: OnRetry | undefined;
  /** How long the stream may be silent before a comment is sent. Default: 15,000. */
  keepAliveMs?: number | undefined;
  /** Added to the response's own, which they replace. */
  headers?: Record<string, string> | undefined;
}

export function checkResponseOptions(options: unknown): void {
  optionChecker<ResponseOptions>('turn.toResponse', {
    format: is.oneOf('sse', 'ai-sdk'),
    reasoning: is.boolean,
    tools: is.boolean,
    errorMessage: is.function,
    onRetry: is.oneOf('fail', 'reset', 'hold'),
    keepAliveMs: is.delay(),
    headers: is.stringMap,
  })(options);
}
