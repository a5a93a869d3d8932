import { messageOf, RookeryError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { clip } from '../../protocol/text.js';
import { type ToolResult, toolError } from '../../protocol/tool.js';
import { parseWith } from './schema.js';
import type { HostTool, ToolContext } from './tool.js';

export type CallSite = Omit<ToolContext, 'signal'>;

/** One run of a host tool. */
export class HostCall {
  /** Never rejects. It settles at once on `abort`, whatever the tool goes on to do. */
  readonly result: Promise<ToolResult>;
  #settle!: (result: ToolResult) => void;
  #timer: NodeJS.Timeout | undefined;
  /** Made only for a tool that looks at its signal: it costs more than the rest of the call. */
  #controller: AbortController | undefined;
  #abortReason: RookeryError | undefined;

  constructor(tool: HostTool, input: string, site: CallSite) {
    this.result = new Promise((resolve) => {
      this.#settle = resolve;
    });
    this.#timer = setTimeout(() => this.abort(timedOut(tool)), tool.timeoutMs);
    this.#run(tool, input, site).then(
      (result) => this.#end(result),
      (thrown) => this.#end(toolError(messageOf(thrown))),
    );
  }

  abort(reason: RookeryError): void {
    this.#abortReason ??= reason;
    this.#end(toolError(reason.message));
    this.#controller?.abort(reason);
  }

  async #run({ name, schema, execute }: HostTool, input: string, site: CallSite): Promise<ToolResult> {
    const verdict = await parseWith(schema, input);
    if (verdict.problem !== undefined) return toolError(`the arguments for '${name}' are invalid: ${verdict.problem}`);
    if (this.#abortReason) throw this.#abortReason;
    const call = this;
    const context = {
      ...site,
      get signal() {
        return call.#signal();
      },
    };
    return { content: toText(await execute(verdict.value as never, context as ToolContext<never>)), isError: false };
  }

  #signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  #end({ content, isError }: ToolResult): void {
    clearTimeout(this.#timer);
    this.#settle({ content: clip(content, LIMITS.toolResultSize), isError });
  }
}

function timedOut({ name, timeoutMs, effect }: HostTool): RookeryError {
  const doubt = effect === 'write' ? ' Its outcome is unknown: it may still take effect.' : '';
  return new RookeryError('TIMEOUT', `'${name}' gave no result in ${timeoutMs} ms.${doubt}`);
}

/** Values that `JSON.stringify` would throw on, or silently show as `{}`. */
function readable(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return value.toString();
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  return value instanceof Error ? { error: value.message } : value;
}

function toText(result: unknown): string {
  if (typeof result === 'string') return result;
  try {
    return JSON.stringify(result, readable) ?? 'Done.';
  } catch (thrown) {
    throw new Error(`the tool ran, but its result cannot be shown as JSON: ${messageOf(thrown)}`);
  }
}
