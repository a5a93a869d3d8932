import { randomUUID } from 'node:crypto';
import { invalidOption } from '../../protocol/options.js';
import { measure, toContent } from '../../supervisor/content.js';
import { type CompiledSchema, compileSchema } from '../../supervisor/tools/schema.js';
import { checkTurnOptions, type TurnOptions } from '../../supervisor/turn-options.js';
import { digest, encodeJob, type Job, lineOf, type Target, UNSTORED } from '../job.js';

/** What any client can learn of a turn from its id. */
export interface Head {
  /** Empty for an anonymous turn. */
  agent: string;
  id: string;
  sessionId: string;
  hasOutput: boolean;
  /** Of the message, for a turn whose caller chose its id. */
  digest?: string | undefined;
}

/** A turn on its way to the board. */
export interface Submission {
  readonly ref: string;
  readonly line: string;
  /** Tells a repeat of this submission from another one with the same id. */
  readonly ticket: string;
  readonly head: Head;
  readonly job: string;
  /** It may call `write` tools, and once it has ended only its outcome in Redis says that it ran. */
  readonly isUnrepeatable: boolean;
  readonly schema: CompiledSchema | undefined;
  /** On `performance`'s clock. */
  readonly deadline: number | undefined;
}

/** Names a turn on the board. An id that its caller chose is unique only within its agent and session. */
export function refOf(id: string, within?: { agent: string; session: string }): string {
  return within ? digest(id, within.agent, within.session) : digest(id);
}

/**
 * Checks all that can be checked without the agent's settings, which only the nodes have. With a `key`, all that would
 * be random is that, so the board takes a second submission for a repeat of the first.
 */
export function toSubmission(target: Target, message: unknown, given: TurnOptions, key?: string): Submission {
  checkTurnOptions(given);
  const {
    id: chosenId,
    takeOver,
    session,
    signal: _signal,
    onProgress: _onProgress,
    timeoutMs,
    output,
    ...options
  } = given;
  const { agent = '' } = target;
  if (takeOver) throw invalidOption('The turn', `the queue decides when a node is dead, so leave out 'takeOver'.`);
  if (!agent && (session || chosenId)) {
    throw invalidOption('The turn', `only a named agent has sessions, so leave out 'session' and 'id'.`);
  }
  if (chosenId && session === false) {
    throw invalidOption('The turn', `an 'id' is remembered in the turn's session, so 'session' cannot be false.`);
  }
  const content = toContent(message);
  measure(content);
  const schema = output && compileSchema(`The turn's 'output'`, output);
  const newId = (): string => key ?? randomUUID();
  const id = chosenId ?? newId();
  const isStored = agent !== '' && session !== false;
  const sessionId = isStored ? session || chosenId || newId() : UNSTORED + newId();
  const job: Job = { ...target, id, sessionId, isStored, content, options: { ...options, output: schema?.json } };
  return {
    ref: refOf(id, chosenId ? { agent, session: sessionId } : undefined),
    line: lineOf(job),
    ticket: newId(),
    head: {
      agent,
      id,
      sessionId,
      hasOutput: !!schema,
      digest: chosenId && digest(JSON.stringify([content, schema?.json])),
    },
    job: encodeJob(job),
    isUnrepeatable: agent !== '' && !isStored,
    schema,
    deadline: timeoutMs && performance.now() + timeoutMs,
  };
}
