import type { JsonSchema } from '../../protocol/model.js';
import { invalidOption, is, optionChecker, required, rule } from '../../protocol/options.js';
import { ignore } from '../../protocol/rejections.js';
import type { Effect } from '../../protocol/tool.js';
import type { MessageInput } from '../content.js';
import { askPeer } from '../peers/messaging.js';
import type { Outcome } from '../turn-options.js';
import { type Callable, DEFAULT_TIMEOUT_MS } from './callable.js';
import { type CompiledSchema, compileSchema, type Infer, isSchema, type Schema } from './schema.js';
import { hostCalls, type ToolRun } from './tool-run.js';

/** Where a call was made. */
export interface CallSite {
  readonly agentId: string;
  readonly sessionId: string;
  readonly turnId: string;
  /** Unique, so it can serve as an idempotency key. */
  readonly toolCallId: string;
  /** The turn's `cwd`, or else the agent's `actionDir`. */
  readonly cwd: string | undefined;
}

export interface ToolContext<Context = unknown> extends CallSite {
  /** Aborted when the call times out or its turn ends. A result that comes after that is dropped. */
  readonly signal: AbortSignal;
  /** The turn's `context` option. */
  readonly context: Context;
  /** Asks one of the agent's `peers`, as `ask_agent` does. It holds no slot, and is cancelled when this call ends. */
  ask(agentId: string, message: MessageInput): Promise<Outcome>;
}

type InputOf<Input> = Infer<Input, Record<string, unknown>>;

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
  /** Decides, on any tier, whether a call waits for approval. Default: a `write` call does, on supervised access. */
  needsApproval?: boolean | ((input: InputOf<Input>, context: ToolContext<Context>) => boolean | Promise<boolean>);
  /**
   * Runs on the main thread, in the `AsyncLocalStorage` context of the turn's caller. The model gets a string result as
   * it is, any other as JSON, and the message of anything thrown.
   */
  execute?(input: InputOf<Input>, context: ToolContext<Context>): unknown;
  /** In place of `execute`: a file whose default export, `(input, site: CallSite) => result`, runs on another thread. */
  module?: URL | undefined;
}

/** A function of the host's that a model can call. One tool can serve any number of agents. */
export interface Tool {
  readonly name: string;
  readonly description: string;
  readonly effect: Effect;
}

function siteOf({ job, call }: ToolRun): CallSite {
  const cwd = job.cwd ?? job.settings.actionDir;
  return { agentId: job.agent.id, sessionId: job.sessionId, turnId: job.id, toolCallId: call.id, cwd };
}

function contextOf(run: ToolRun): ToolContext {
  return {
    ...siteOf(run),
    context: run.job.request.options.context,
    ask(agentId, message) {
      const outcome = askPeer(run, agentId, message);
      // An outcome that nobody awaits must not crash the host.
      outcome.catch(ignore);
      return outcome;
    },
    get signal() {
      return run.signal;
    },
  };
}

function inModule({ href }: URL): Callable['execute'] {
  return async (value, run) => {
    const { runModule } = await import('../../tools/module/index.js');
    return runModule(href, value, siteOf(run), run.signal, run.job.fleet.holderOf(run.job.agent).services);
  };
}

class HostTool implements Callable {
  readonly name: string;
  readonly description: string;
  readonly effect: Effect;
  readonly schema: CompiledSchema;
  readonly timeoutMs: number;
  readonly needsApproval: Callable['needsApproval'];
  readonly execute: Callable['execute'];

  constructor(options: ToolOptions) {
    const { name, description, effect, input, parameters, timeoutMs, needsApproval, execute, module } = options;
    this.name = name;
    this.description = description;
    this.effect = effect;
    this.schema = compileSchema(`Tool '${name}'`, input, parameters);
    this.timeoutMs = timeoutMs ?? DEFAULT_TIMEOUT_MS;
    if (typeof needsApproval === 'function') this.needsApproval = (value, run) => needsApproval(value, contextOf(run));
    else if (needsApproval !== undefined) this.needsApproval = () => needsApproval;
    if (execute && !module) this.execute = (value, run) => hostCalls.run(run, execute, value, contextOf(run));
    else if (module && !execute) this.execute = inModule(module);
    else throw invalidOption('tool', "exactly one of 'execute' and 'module' is required.");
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
  needsApproval: rule('true, false or a function', (value) => is.boolean.test(value) || is.function.test(value)),
  execute: is.function,
  module: rule(
    "a file URL, such as new URL('./tool.js', import.meta.url)",
    (value) => value instanceof URL && value.protocol === 'file:',
  ),
});

export function tool<Input extends Schema, Context = unknown>(
  options: ToolOptions<Input, Context> & ({ execute: unknown } | { module: URL }),
): Tool {
  checkOptions(options);
  return new HostTool(options as ToolOptions);
}

export const isTool = rule('made by tool()', (value) => value instanceof HostTool);
