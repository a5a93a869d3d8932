import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { Access, TIERS } from '../access/access.js';
import type { Grant } from '../protocol/builtin.js';
import { RookeryError } from '../protocol/errors.js';
import type { UserMessage } from '../protocol/message.js';
import { invalidOption, is, nested, optionChecker, required } from '../protocol/options.js';
import { checkTurnOptions, type TurnOptions } from '../supervisor/turn-options.js';

const FORMAT = 1;

/** Starts the session id of a turn with `session: false`. A node deletes such a session, and no other. */
export const UNSTORED = 'unstored-';

/** An agent that the nodes know, or a system prompt for their default provider, with no tools. */
export type Target = { agent: string; systemPrompt?: undefined } | { agent?: undefined; systemPrompt: string };

/** A turn as it travels. It has no provider, key or tool: a node takes those from its own configuration. */
export type Job = Target & {
  id: string;
  sessionId: string;
  /** `false` for `session: false`. */
  isStored: boolean;
  content: UserMessage['content'];
  options: JobOptions;
};

/** Options that stay with the client, or travel in a place of their own. */
const STAYING = ['id', 'takeOver', 'session', 'signal', 'timeoutMs', 'onProgress'] as const;

/** `output` is a JSON Schema. */
export type JobOptions = Omit<TurnOptions, (typeof STAYING)[number]>;

type AccessData = Pick<Access, 'tier' | 'grants' | 'approvalTimeoutMs'>;

/** A short name, safe in a key, for things whose ids are the user's. */
export function digest(...parts: string[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}

/** Names the line that a session's turns wait in. */
export function lineOf({ agent = '', sessionId }: Pick<Job, 'sessionId'> & { agent?: string | undefined }): string {
  return digest(agent, sessionId);
}

function survivesJson(value: unknown): boolean {
  try {
    return isDeepStrictEqual(value, JSON.parse(JSON.stringify(value)));
  } catch {
    return false;
  }
}

export function encodeJob(job: Job): string {
  const { context } = job.options;
  if (context !== undefined && !survivesJson(context)) {
    throw invalidOption(
      'The turn',
      `'context' travels to a node as JSON, so it can hold only plain objects, arrays, strings, numbers, booleans and null. Pass an id, and let the tool look up the rest.`,
    );
  }
  return JSON.stringify({ format: FORMAT, ...job });
}

const checkJob = optionChecker<Job & { format: number }>('The job', {
  format: is.anything,
  agent: is.text,
  systemPrompt: is.string,
  id: required(is.text),
  sessionId: required(is.text),
  isStored: required(is.boolean),
  content: required(is.anything),
  options: required(is.object),
});

const checkAccess = optionChecker<AccessData>(`The job's 'access'`, {
  tier: required(is.oneOf(...TIERS)),
  grants: required(is.arrayOf(nested<Grant>('A grant', { path: required(is.text), mode: required(is.text) }))),
  approvalTimeoutMs: is.delay(),
});

function toAccess(data: unknown): Access {
  checkAccess(data);
  const { tier, grants, approvalTimeoutMs } = data as AccessData;
  const bare = tier === 'supervised' ? Access.supervised({ approvalTimeoutMs }) : Access[tier]();
  return grants.reduce((access, { path, mode }) => access.trust(path, mode), bare);
}

/** Trusts nothing in the text. The runtime goes on to check the message, the ids, and that `access` only narrows. */
export function decodeJob(text: string): Job {
  let job: Job & { format: unknown };
  try {
    job = JSON.parse(text);
  } catch (cause) {
    throw new RookeryError('INVALID_INPUT', 'The job is not JSON. Send turns with the client.', { cause });
  }
  if (job?.format !== FORMAT) {
    throw new RookeryError(
      'INVALID_INPUT',
      `The job is not in format ${FORMAT}. Upgrade the nodes before the clients.`,
    );
  }
  checkJob(job);
  if (job.agent === undefined ? job.isStored || job.systemPrompt === undefined : job.systemPrompt !== undefined) {
    throw invalidOption('The job', 'it must name an agent, or else have a system prompt and no session.');
  }
  if (!job.isStored && !job.sessionId.startsWith(UNSTORED)) {
    throw invalidOption('The job', `the id of a session that is not stored must start with '${UNSTORED}'.`);
  }
  if (job.options.access !== undefined) job.options.access = toAccess(job.options.access);
  checkTurnOptions(job.options);
  const stray = STAYING.find((name) => name in job.options);
  if (stray) throw invalidOption('The job', `'${stray}' has no place among its options.`);
  return job;
}
