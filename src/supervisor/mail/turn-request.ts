import { asRookeryError } from '../../protocol/errors.js';
import type { Message, UserMessage } from '../../protocol/message.js';
import type { Sampling } from '../../protocol/model.js';
import { invalidOption } from '../../protocol/options.js';
import { toMessage } from '../appended-message.js';
import { checkMessageSize, measure, toContent } from '../content.js';
import { checkNarrows, checkSpelling, filterOf, type ToolFilter } from '../policy.js';
import type { Settings } from '../settings.js';
import { type CompiledSchema, compileSchema, parseWith } from '../tools/schema.js';
import type { Toolbox } from '../tools/toolbox.js';
import { type Budget, checkBudgetable, copyBudget } from '../traffic/budget.js';
import { checkTurnOptions, samplingOf, type TurnOptions } from '../turn-options.js';
import { resolveCwd } from './turn-policy.js';

/** A turn's output schema, and the last answer that fitted it. */
class ExpectedOutput {
  readonly schema: CompiledSchema;
  value: unknown;

  constructor(schema: CompiledSchema) {
    this.schema = schema;
  }

  /** Resolves to what is wrong with the answer, if anything. */
  async check(text: string): Promise<string | undefined> {
    try {
      const verdict = await parseWith(this.schema, text);
      if (verdict.problem === undefined) this.value = verdict.value;
      return verdict.problem;
    } catch (thrown) {
      throw asRookeryError(thrown, 'INVALID_OPTION', `The turn's 'output' schema is at fault`);
    }
  }
}

/** A message and its options, checked, and copied so that the caller may go on to change what it passed. */
export interface TurnRequest {
  readonly content: UserMessage['content'];
  readonly history: Message[] | undefined;
  /** In bytes, with its history, instructions and other options. */
  readonly size: number;
  readonly options: TurnOptions;
  readonly sampling: Sampling | undefined;
  readonly filter: ToolFilter | undefined;
  readonly budget: Budget | undefined;
  readonly output: ExpectedOutput | undefined;
}

function jsonBytes(value: object | undefined): number {
  return value ? Buffer.byteLength(JSON.stringify(value)) : 0;
}

export function toTurnRequest(settings: Settings, message: unknown, options: TurnOptions): TurnRequest {
  checkTurnOptions(options);
  checkAgainst(settings, options);
  const content = toContent(message);
  const history = options.history?.length ? options.history.map(toMessage) : undefined;
  const sampling = samplingOf(options);
  const filter = filterOf(options);
  const output = options.output && new ExpectedOutput(compileSchema(`The turn's 'output'`, options.output));
  const size =
    measure(content) +
    Buffer.byteLength(options.instructions ?? '') +
    jsonBytes(history) +
    jsonBytes(sampling) +
    jsonBytes(filter) +
    jsonBytes(output?.schema.json);
  checkMessageSize(size);
  return {
    content,
    history,
    size,
    options: { ...options },
    sampling,
    filter,
    budget: options.budget && copyBudget(options.budget),
    output,
  };
}

function checkAgainst({ tools, outfit, access, actionDir, provider }: Settings, options: TurnOptions): void {
  const { toolChoice, cwd, budget } = options;
  if (options.id !== undefined && options.session === false) {
    throw invalidOption('The turn', `an 'id' is remembered in the turn's session, so 'session' cannot be false.`);
  }
  checkBudgetable('The turn', budget, provider, options);
  if (options.access) checkNarrows('The turn', options.access, access, actionDir);
  if (options.allowTools || options.disallowTools) checkSpelling('The turn', options, tools.list);
  if (cwd !== undefined) resolveCwd(options.access ?? access, actionDir, cwd);
  // An outfit's tools are not known until the turn starts.
  if (!outfit) checkToolChoice(tools, toolChoice);
}

export function checkToolChoice(tools: Toolbox, toolChoice: TurnOptions['toolChoice']): void {
  if (toolChoice === 'required' && tools.list.length === 0) {
    throw invalidOption('The turn', `'toolChoice' is 'required', and the agent has no tools.`);
  }
  if (typeof toolChoice === 'object' && !tools.find(toolChoice.name)) {
    throw invalidOption('The turn', `'toolChoice' names '${toolChoice.name}', and the agent has no such tool.`);
  }
}
