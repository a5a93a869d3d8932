import { type Agent, type MessageInput, type Operation, operation, type Tier, type TurnOptions } from '../index.js';
import { isSessionId } from '../protocol/ids.js';
import { about, is, objectSchema, type Rules, required } from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import { TURN_RULES } from '../supervisor/turn-options.js';
import { atMost, narrowed } from './agent-spec.js';
import type { Roster } from './roster.js';
import { AGENT, MESSAGE, OUTCOME, TIER, TURN, text, yesOrNo } from './shapes.js';
import { StartedTurns } from './started-turns.js';

/** The options that a caller may pass on as they are. Each can only narrow what the agent may do. */
const PASSED_ON = {
  session: `The conversation to continue, or to start under this id. Default: a new one. The boolean false (--no-session) stores nothing.`,
  instructions: 'Goes after the system prompt, for this turn alone.',
  temperature: 'From 0 to 2.',
  topP: 'From 0 to 1.',
  maxOutputTokens: 'The most tokens in one reply.',
  seed: 'For repeatable sampling, where the server has it.',
  stop: 'Texts that end the reply.',
  maxSteps: `Model calls in this turn, up to the agent's.`,
  budget: 'The most that this turn may spend.',
  allowTools: 'Only these tools are offered.',
  disallowTools: 'These tools are not offered.',
  timeoutMs: 'Fail after this long, the wait in the mailbox included.',
} satisfies Partial<Record<keyof TurnOptions, string>>;

type PassedOn = Pick<TurnOptions, keyof typeof PASSED_ON>;

interface TurnParams extends PassedOn {
  agent: string;
  message: MessageInput;
  idempotencyKey?: string;
  output?: Record<string, unknown>;
  access?: Tier;
}

const TURN_PARAMS: Rules<TurnParams> = {
  agent: AGENT,
  message: MESSAGE,
  ...(Object.fromEntries(
    Object.entries(PASSED_ON).map(([name, use]) => [name, about(use, TURN_RULES[name as keyof PassedOn])]),
  ) as Rules<PassedOn>),
  idempotencyKey: about(
    `The turn's id. A repeat, to the same agent and session, gives the first result and runs nothing.`,
    TURN_RULES.id,
  ),
  output: about(`A JSON Schema for the answer, which comes back as 'output'.`, is.jsonObject),
  access: about(`A tier below the agent's, for this turn.`, TIER),
};

function optionsFor(where: string, agent: Agent, params: TurnParams): TurnOptions {
  const { agent: _agent, message: _message, idempotencyKey, access, ...passed } = params;
  const options: TurnOptions = passed;
  if (passed.maxSteps) atMost(where, 'maxSteps', passed.maxSteps, agent.describe().maxSteps);
  if (access) options.access = narrowed(where, agent.access, access);
  options.id = idempotencyKey;
  return options;
}

export function turnOperations(roster: () => Roster): Operation[] {
  const started = new StartedTurns();
  return [
    operation({
      name: 'turn.run',
      description: 'Send an agent a message, and wait for its answer.',
      effect: 'write',
      input: schemaOf('turn.run', TURN_PARAMS),
      output: OUTCOME,
      async handle(params, call) {
        const agent = await roster().find(params.agent);
        const options = optionsFor('turn.run', agent, params);
        // A caller that gave a key means to come back for the result.
        if (!params.idempotencyKey) options.signal = call.signal;
        options.onProgress = call.onProgress;
        return agent.run(params.message, options);
      },
    }),
    operation({
      name: 'turn.start',
      description: `Send an agent a message, and do not wait. The outcome comes as a 'turn-ended' event.`,
      effect: 'write',
      input: schemaOf('turn.start', TURN_PARAMS),
      output: objectSchema({ turnId: text, sessionId: text }),
      async handle(params) {
        const agent = await roster().find(params.agent);
        const turn = agent.turn(params.message, optionsFor('turn.start', agent, params));
        started.add(agent.id, turn);
        return { turnId: turn.id, sessionId: turn.sessionId };
      },
    }),
    operation({
      name: 'turn.steer',
      description: 'Add a message to a turn that turn.start began. The model sees it at its next step.',
      effect: 'write',
      input: schemaOf<{ agent: string; turnId: string; text: string; session?: string }>('turn.steer', {
        agent: AGENT,
        turnId: TURN,
        text: required(about('The message.', is.text)),
        session: about('Its session, if turns of others have the same idempotency key.', isSessionId),
      }),
      output: objectSchema({ steered: about('False if it came too late, or there is no such turn.', yesOrNo) }),
      async handle({ agent, turnId, text, session }) {
        const { id } = await roster().find(agent);
        return { steered: started.find(id, turnId, session)?.steer(text) ?? false };
      },
    }),
    operation({
      name: 'turn.cancel',
      description: 'Cancel a turn that waits or runs.',
      effect: 'write',
      input: schemaOf<{ agent: string; turnId: string; session?: string }>('turn.cancel', {
        agent: AGENT,
        turnId: TURN,
        session: about('Default: every session that has a turn of that id.', isSessionId),
      }),
      output: objectSchema({ cancelled: about('Whether there was such a turn.', yesOrNo) }),
      handle: async ({ agent, turnId, session }) => ({
        cancelled: (await roster().find(agent)).cancel(turnId, session),
      }),
    }),
  ];
}
