import { TIERS } from '../access/access.js';
import type { AgentInfo, Approval, Outcome, SessionInfo, Step, Usage } from '../index.js';
import { isAgentId, isSessionId, isTurnId } from '../protocol/ids.js';
import { about, either, is, nested, objectSchema, type Rule, type Rules, required } from '../protocol/options.js';
import { firstPage, type Paged, type Paging, pagingRules } from './paging.js';

/** The parameters and results that several operations have. */

export const text = required(is.string);
export const count = required(is.integer(0));
export const amount = required(is.number(0));
export const yesOrNo = required(is.boolean);

export const listOf = <Item>(rules: Rules<Item>): Rule => required(is.arrayOf(nested('An item', rules)));

export const AGENT = required(about(`The agent's id.`, isAgentId));
export const SESSION = required(about(`The session's id.`, isSessionId));
export const TURN = required(about(`The turn's id.`, isTurnId));
export const MESSAGE = required(
  about('Text, or an array of text and image parts.', either(is.string, is.arrayOf(is.object))),
);
export const TIER = is.oneOf(...TIERS);

const MOST_A_PAGE = 10_000;
export const DEFAULT_PAGE = 1000;

export const PAGING = pagingRules(DEFAULT_PAGE, MOST_A_PAGE);

/** Asks `read` for one more than a page, to learn whether another follows. */
export async function pageOf<Item extends { id: string }>(
  { after, limit = DEFAULT_PAGE }: Paging,
  read: (page: { after: string | undefined; limit: number }) => Item[] | Promise<Item[]>,
): Promise<Paged<Item>> {
  return firstPage(await read({ after, limit: limit + 1 }), limit, ({ id }) => id);
}

export const USAGE = required(
  nested<Usage>('usage', {
    inputTokens: count,
    outputTokens: count,
    cachedInputTokens: is.integer(0),
    reasoningTokens: is.integer(0),
    costUsd: is.number(0),
    estimated: is.boolean,
  }),
);

export const OUTCOME = objectSchema<Outcome>({
  reply: text,
  output: about(`The validated value, if the turn had an 'output' schema.`, is.anything),
  provider: text,
  model: text,
  sessionId: text,
  usage: USAGE,
  finishReason: required(is.oneOf('stop', 'length', 'content-filter')),
  steps: listOf<Step>({
    provider: text,
    model: text,
    attempts: count,
    startedAt: amount,
    firstTokenMs: amount,
    durationMs: amount,
    chunkTimesMs: is.arrayOf(amount),
    usage: USAGE,
  }),
});

export type AgentSummary = Omit<AgentInfo, 'systemPrompt' | 'tools' | 'peers' | 'maxSteps'>;

export const AGENT_SUMMARY: Rules<AgentSummary> = {
  id: text,
  provider: text,
  model: text,
  access: required(TIER),
  activeTurns: count,
  queuedTurns: count,
};

export const AGENT_INFO = objectSchema<AgentInfo>({
  ...AGENT_SUMMARY,
  systemPrompt: is.string,
  tools: required(is.arrayOf(is.string)),
  peers: required(is.arrayOf(is.string)),
  maxSteps: count,
});

export const SESSION_INFO: Rules<SessionInfo> = { id: text, createdAt: amount, updatedAt: amount };

export const APPROVAL: Rules<Approval> = {
  id: text,
  agentId: text,
  tool: text,
  input: is.anything,
  sessionId: text,
  turnId: text,
  toolCallId: text,
  expiresAt: amount,
};
