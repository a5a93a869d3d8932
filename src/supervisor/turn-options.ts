import { type Access, isAccess } from '../access/access.js';
import { isSessionId, isTurnId } from '../protocol/ids.js';
import type { FinishReason, Sampling } from '../protocol/model.js';
import { either, is, isObject, optionChecker, type Rules, rule } from '../protocol/options.js';
import type { Step, StepEvent } from '../protocol/turn.js';
import type { Usage } from '../protocol/usage.js';
import type { AppendedMessage } from './appended-message.js';
import type { Approval } from './approvals/approval.js';
import { FILTER_RULES, type ToolFilter } from './policy.js';
import { type Infer, isSchema, type Schema } from './tools/schema.js';
import { type Budget, isBudget } from './traffic/budget.js';

/** Where a message came from. */
export type Origin = 'host' | 'cron' | 'channel' | 'agent';

export interface Outcome<Output = unknown> {
  /** With `output`, its JSON. */
  reply: string;
  /** The validated value, if the turn had an `output` schema. */
  output: Output;
  /** The name of the provider that answered, and its model. */
  provider: string;
  model: string;
  sessionId: string;
  usage: Usage;
  /** `length` and `content-filter` mean that the reply was cut short. */
  finishReason: FinishReason;
  steps: Step[];
}

export type TurnEvent<Output = unknown> =
  | StepEvent
  /** `input` is what the model wrote: parsed if it is JSON, and not yet validated. */
  | { type: 'tool-call'; step: number; toolCallId: string; name: string; input: unknown }
  | ({ type: 'approval' } & Approval)
  | { type: 'done'; outcome: Outcome<Output> };

/** The type of `outcome.output`. */
export type OutputOf<S> = S extends undefined ? undefined : Infer<S, unknown>;

/** Declared as a method, so that a listener for one type of output can be passed on as a listener for any. */
type OnProgress<Output> = { listen(event: TurnEvent<Output>): unknown }['listen'];

export interface TurnOptions<S extends Schema | undefined = Schema | undefined> extends Sampling, ToolFilter {
  /**
   * The turn's id, as an idempotency key: if its session has a turn with this id, that one's outcome is given and
   * nothing runs. It is also the default `session`.
   */
  id?: string | undefined;
  /**
   * For a caller that knows that the replica which had this `id` is dead, such as a queue that delivers it again. The
   * turn goes on from its last commit at once. Without it, it waits for as long as that replica shows life.
   */
  takeOver?: boolean | undefined;
  /** The conversation to continue, or to start under this id. Default: a new one. `false` stores nothing. */
  session?: string | false | undefined;
  /** Messages that go before this turn's own, for a caller that keeps the conversation itself. */
  history?: readonly AppendedMessage[] | undefined;
  /** Goes after the system prompt, for this turn alone. */
  instructions?: string | undefined;
  model?: string | undefined;
  maxSteps?: number | undefined;
  /** A schema for the answer. The validated value comes back as `outcome.output`. */
  output?: S;
  /** How often an answer that does not fit `output` is sent back. Default: 2. */
  maxRepairs?: number | undefined;
  budget?: Budget | undefined;
  /** Records when each chunk arrived, in `steps`. */
  timeChunks?: boolean | undefined;
  /** Narrows the agent's, for this turn and its sub-agents. Its tier holds for the peers that it messages too. */
  access?: Access | undefined;
  /** The folder that tools work in. It is resolved against `actionDir`, and must lie in that or in a grant. */
  cwd?: string | undefined;
  origin?: Origin | undefined;
  signal?: AbortSignal | undefined;
  /** Counted from the call, so it includes the wait in the mailbox. */
  timeoutMs?: number | undefined;
  /** Reaches host tools as it was passed. */
  context?: unknown;
  onProgress?: OnProgress<OutputOf<S>> | undefined;
}

const SAMPLING_RULES: Rules<Sampling> = {
  temperature: is.number(0, 2),
  topP: is.number(0, 1),
  maxOutputTokens: is.integer(1),
  seed: rule('a whole number', Number.isSafeInteger, { type: 'integer' }),
  stop: is.arrayOf(is.string),
  toolChoice: rule(
    `'auto', 'none', 'required' or { name }`,
    (choice) => is.oneOf('auto', 'none', 'required').test(choice) || (isObject(choice) && is.text.test(choice.name)),
  ),
  extraBody: is.jsonObject,
};

export const TURN_RULES: Rules<TurnOptions> = {
  ...SAMPLING_RULES,
  id: isTurnId,
  takeOver: is.boolean,
  session: either(isSessionId, is.false),
  history: is.arrayOf(is.object),
  instructions: is.string,
  model: is.text,
  maxSteps: is.integer(1),
  output: isSchema,
  maxRepairs: is.integer(0),
  budget: isBudget,
  timeChunks: is.boolean,
  access: isAccess,
  ...FILTER_RULES,
  cwd: is.text,
  origin: is.oneOf('host', 'cron', 'channel', 'agent'),
  signal: is.signal,
  timeoutMs: is.delay(),
  context: is.anything,
  onProgress: is.function,
};

export const checkTurnOptions = optionChecker<TurnOptions>('The turn', TURN_RULES);

/** A copy, as plain JSON, of the sampling options that are set. */
export function samplingOf(options: TurnOptions): Sampling | undefined {
  let sampling: Record<string, unknown> | undefined;
  for (const name in options) {
    if (!Object.hasOwn(SAMPLING_RULES, name)) continue;
    sampling ??= {};
    sampling[name] = options[name as keyof Sampling];
  }
  return sampling && JSON.parse(JSON.stringify(sampling));
}
