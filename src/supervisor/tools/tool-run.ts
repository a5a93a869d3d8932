import { AsyncLocalStorage } from 'node:async_hooks';
import { messageOf, RookeryError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Questions } from '../../protocol/link.js';
import { clip, toText } from '../../protocol/text.js';
import { type ToolResult, toolError } from '../../protocol/tool.js';
import { audit } from '../approvals/audit.js';
import type { Errand, TurnJob } from '../mail/turn-job.js';
import type { Callable } from './callable.js';
import { parseWith } from './schema.js';

export type Call = Questions['tool']['ask'];

/** The host tool, if any, that the code now running is part of. */
export const hostCalls = new AsyncLocalStorage<ToolRun>();

/** The one way that any tool is called: policy, validation, approval, audit, and then the tool, under its deadline. */
export class ToolRun implements Errand<ToolResult> {
  readonly job: TurnJob;
  readonly call: Call;
  /** Never rejects. It settles at once on `abort`, whatever the tool goes on to do. */
  readonly result: Promise<ToolResult>;
  #settle!: (result: ToolResult) => void;
  #timer: NodeJS.Timeout | undefined;
  /** Made only for a tool that looks at its signal: it costs more than the rest of the call. */
  #controller: AbortController | undefined;
  #lifetime: AbortController | undefined;
  #abortReason: RookeryError | undefined;
  #loan: { end(): void; repaid: Promise<void> } | undefined;
  #isOver = false;

  constructor(job: TurnJob, call: Call) {
    this.job = job;
    this.call = call;
    this.result = new Promise((resolve) => {
      this.#settle = resolve;
    });
    this.#run().then(
      (result) => this.#end(result),
      (thrown) => this.#end(toolError(messageOf(thrown))),
    );
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  /** Aborted once the call is over, however it ends. */
  get lifetime(): AbortSignal {
    this.#lifetime ??= new AbortController();
    if (this.#isOver) this.#endLifetime();
    return this.#lifetime.signal;
  }

  /** The tool has sent a turn, and may be waiting for it. If every slot's tool did so, none could ever start. */
  lendSlot(): void {
    if (this.#isOver || this.#loan) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#loan = { end: resolve, repaid: this.job.parkedFor(promise) };
  }

  abort(reason: RookeryError): void {
    this.#abortReason ??= reason;
    this.#end(toolError(reason.message));
    this.#controller?.abort(reason);
  }

  async #run(): Promise<ToolResult> {
    const { job, call } = this;
    const tool = job.kit.tools.find(call.name);
    if (!tool) return toolError(`there is no tool named '${call.name}'.`);
    this.#timer = setTimeout(() => this.abort(timedOut(tool)), tool.timeoutMs);
    const verdict = await parseWith(tool.schema, call.arguments);
    if (verdict.problem !== undefined)
      return toolError(`the arguments for '${tool.name}' are invalid: ${verdict.problem}`);

    if (tool.needsApproval || tool.effect === 'write') {
      const denial = await this.#seekApproval(tool, verdict.value);
      if (denial) return toolError(denial);
    }
    if (tool.effect === 'write' && !this.#abortReason) await audit(job, call, { type: 'write' });
    if (this.#abortReason) throw this.#abortReason;
    return { content: toText(await tool.execute(verdict.value, this)), isError: false };
  }

  /** Resolves to why the call may not run, if it may not. */
  async #seekApproval(tool: Callable, input: unknown): Promise<string | undefined> {
    const { job } = this;
    const isNeeded =
      (await tool.needsApproval?.(input, this)) ?? (tool.effect === 'write' && job.policy.tier === 'supervised');
    if (!isNeeded || this.#abortReason) return undefined;
    // The wait for a person has a deadline of its own.
    clearTimeout(this.#timer);
    const denial = await job.fleet.approvals.seek(this, tool, tool.approvalKey?.(input) ?? '');
    if (!this.#abortReason) this.#timer = setTimeout(() => this.abort(timedOut(tool)), tool.timeoutMs);
    return denial;
  }

  #endLifetime(): void {
    this.#lifetime?.abort(this.#abortReason ?? new RookeryError('CANCELLED', 'The tool call that asked has ended.'));
  }

  #end({ content, isError }: ToolResult): void {
    const result = { content: clip(content, LIMITS.toolResultSize), isError };
    clearTimeout(this.#timer);
    this.#isOver = true;
    this.#endLifetime();
    this.#loan?.end();
    if (this.#loan && !this.#abortReason) void this.#loan.repaid.then(() => this.#settle(result));
    else this.#settle(result);
  }
}

function timedOut({ name, timeoutMs, effect }: Callable): RookeryError {
  const doubt = effect === 'write' ? ' Its outcome is unknown: it may still take effect.' : '';
  return new RookeryError('TIMEOUT', `'${name}' gave no result in ${timeoutMs} ms.${doubt}`);
}
