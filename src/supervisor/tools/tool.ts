import type { JsonSchema } from '../../protocol/model.js';
import { is, optionChecker, required, rule } from '../../protocol/options.js';
import type { Effect } from '../../protocol/tool.js';
import { type CompiledSchema, compileSchema, type Infer, isSchema, type Schema } from './schema.js';

export interface ToolContext<Context = unknown> {
  /** Aborted when the call times out or its turn ends. A result that comes after that is dropped. */
  readonly signal: AbortSignal;
  readonly agentId: string;
  readonly sessionId: string;
  readonly turnId: string;
  /** Unique, so it can serve as an idempotency key. */
  readonly toolCallId: string;
  /** The turn's `cwd`, or else the agent's `actionDir`. */
  readonly cwd: string | undefined;
  /** The turn's `context` option. */
  readonly context: Context;
}

export interface ToolOptions<Input extends Schema = Schema, Context = unknown> {
  name: string;
  description: string;
  input: Input;
  /** What the model is shown in place of `input`, for a validator that cannot describe itself as JSON Schema. */
  parameters?: JsonSchema | undefined;
  /** A `write` call is never run twice. A `read` call may be run again after a crash. */
  effect: Effect;
  /** Default: ten minutes. */
  timeoutMs?: number | undefined;
  /**
   * Runs on the main thread, in the `AsyncLocalStorage` context of the turn's caller. The model gets a string result as
   * it is, any other as JSON, and the message of anything thrown.
   */
  execute(input: Infer<Input, Record<string, unknown>>, context: ToolContext<Context>): unknown;
}

/** A function of the host's that a model can call. One tool can serve any number of agents. */
export interface Tool {
  readonly name: string;
  readonly description: string;
  readonly effect: Effect;
}

export class HostTool implements Tool {
  readonly name: string;
  readonly description: string;
  readonly effect: Effect;
  readonly schema: CompiledSchema;
  readonly timeoutMs: number;
  readonly execute: (input: never, context: ToolContext<never>) => unknown;

  constructor(options: ToolOptions<Schema, never>) {
    this.name = options.name;
    this.description = options.description;
    this.effect = options.effect;
    this.schema = compileSchema(`Tool '${options.name}'`, options.input, options.parameters);
    this.timeoutMs = options.timeoutMs ?? 600_000;
    this.execute = options.execute;
    Object.freeze(this);
  }
}

const checkOptions = optionChecker<ToolOptions>('tool', {
  name: required(is.text),
  description: required(is.string),
  input: required(isSchema),
  parameters: is.jsonObject,
  effect: required(is.oneOf('read', 'write')),
  timeoutMs: is.delay(),
  execute: required(is.function),
});

export function tool<Input extends Schema, Context = unknown>(options: ToolOptions<Input, Context>): Tool {
  checkOptions(options);
  return new HostTool(options as ToolOptions<Schema, never>);
}

export const isTool = rule('made by tool()', (value) => value instanceof HostTool);
