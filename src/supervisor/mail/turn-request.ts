import { resolve } from 'node:path';
import { isWithin } from '../../access/paths.js';
import { messageOf } from '../../protocol/errors.js';
import type { UserMessage } from '../../protocol/message.js';
import type { Sampling } from '../../protocol/model.js';
import { invalidOption } from '../../protocol/options.js';
import { measure, toContent } from '../content.js';
import type { Settings } from '../settings.js';
import { type CompiledSchema, compileSchema, parseWith } from '../tools/schema.js';
import { type Budget, checkPriced, copyBudget } from '../traffic/budget.js';
import { checkTurnOptions, samplingOf, type TurnOptions } from '../turn-options.js';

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
      return messageOf(thrown);
    }
  }
}

/** A message and its options, checked, and copied so that the caller may go on to change what it passed. */
export interface TurnRequest {
  readonly content: UserMessage['content'];
  /** In bytes. */
  readonly size: number;
  readonly options: TurnOptions;
  readonly sampling: Sampling | undefined;
  readonly budget: Budget | undefined;
  readonly output: ExpectedOutput | undefined;
}

export function toTurnRequest(settings: Settings, message: unknown, options: TurnOptions): TurnRequest {
  checkTurnOptions(options);
  checkAgainst(settings, options);
  const content = toContent(message);
  return {
    content,
    size: measure(content),
    options: { ...options },
    sampling: samplingOf(options),
    budget: options.budget && copyBudget(options.budget),
    output: options.output && new ExpectedOutput(compileSchema(`The turn's 'output'`, options.output)),
  };
}

function checkAgainst({ tools, actionDir, provider }: Settings, { toolChoice, cwd, budget }: TurnOptions): void {
  checkPriced('The turn', budget, provider);
  if (toolChoice === 'required' && tools.list.length === 0) {
    throw invalidOption('The turn', `'toolChoice' is 'required', and the agent has no tools.`);
  }
  if (typeof toolChoice === 'object' && !tools.find(toolChoice.name)) {
    throw invalidOption('The turn', `'toolChoice' names '${toolChoice.name}', and the agent has no such tool.`);
  }
  if (cwd !== undefined && !(actionDir && isWithin(actionDir, resolve(actionDir, cwd)))) {
    throw invalidOption('The turn', `'cwd' must lie in the agent's 'actionDir'.`);
  }
}
