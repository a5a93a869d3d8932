import type { JsonSchema } from '../../protocol/model.js';
import { invalidOption, is, isObject, optionChecker, required, rule } from '../../protocol/options.js';
import type { Effect } from '../../protocol/tool.js';
import type { Runtime } from '../runtime.js';
import { type CompiledSchema, compileSchema, type Infer, isSchema, type Schema } from '../tools/schema.js';

/** One call of an operation. */
export interface OperationCall {
  readonly runtime: Runtime;
  /** Aborted when the caller has gone. */
  readonly signal: AbortSignal;
  /** Set if the caller wants to hear how the call is going. It takes JSON. */
  readonly onProgress?: ((event: object) => void) | undefined;
}

export interface OperationOptions<Input extends Schema = Schema> {
  /** `group.verb`. It is the JSON-RPC method, and on the command line `rookery group verb`. */
  name: string;
  description: string;
  effect: Effect;
  /** The schema of an object: its properties are the parameters. */
  input: Input;
  /** The schema of the result. It is published, and not checked. */
  output: Schema;
  /** Gives JSON. A `RookeryError` that it throws reaches the caller, and any other is hidden. */
  handle(params: Infer<Input, Record<string, unknown>>, call: OperationCall): unknown;
}

/** Something that a fleet can be asked from outside. The server, the command line and the MCP server all call these. */
export interface Operation {
  readonly name: string;
  readonly description: string;
  readonly effect: Effect;
  readonly input: JsonSchema;
  readonly output: JsonSchema;
  /** Checks the parameters, and runs it. */
  call(params: unknown, call: OperationCall): Promise<unknown>;
}

class CheckedOperation implements Operation {
  readonly name: string;
  readonly description: string;
  readonly effect: Effect;
  readonly input: JsonSchema;
  readonly output: JsonSchema;
  readonly #schema: CompiledSchema;
  readonly #handle: OperationOptions['handle'];

  constructor({ name, description, effect, input, output, handle }: OperationOptions) {
    this.#schema = compileSchema(`Operation '${name}'`, input);
    this.#handle = handle;
    this.name = name;
    this.description = description;
    this.effect = effect;
    this.input = this.#schema.json;
    this.output = compileSchema(`Operation '${name}'`, output).json;
    Object.freeze(this);
  }

  async call(params: unknown, call: OperationCall): Promise<unknown> {
    const verdict = await this.#schema.validate(withoutNulls(params ?? {}));
    if (verdict.problem !== undefined) throw invalidOption(this.name, verdict.problem);
    return (await this.#handle(verdict.value, call)) ?? null;
  }
}

/** Clients in many languages send `null` for a parameter that is not set. */
export function withoutNulls(params: unknown): unknown {
  if (!isObject(params) || !Object.values(params).includes(null)) return params;
  return Object.fromEntries(Object.entries(params).filter(([, value]) => value !== null));
}

const checkOptions = optionChecker<OperationOptions>('operation', {
  name: required(
    rule(
      `a group and a verb, as in 'order.list'`,
      (name) => typeof name === 'string' && /^(?!rpc\.)[a-z][a-zA-Z\d]*\.[a-z][a-zA-Z\d]*$/.test(name),
    ),
  ),
  description: required(is.text),
  effect: required(is.oneOf('read', 'write')),
  input: required(isSchema),
  output: required(isSchema),
  handle: required(is.function),
});

export function operation<Input extends Schema>(options: OperationOptions<Input>): Operation {
  checkOptions(options);
  return new CheckedOperation(options as OperationOptions);
}

export const isOperation = rule('made by operation()', (value) => value instanceof CheckedOperation);
