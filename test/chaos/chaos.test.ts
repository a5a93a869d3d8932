import { describe, expect, test } from 'vitest';
import { SEED } from '../support/dice.js';
import { mark } from './model.js';
import { startOracle } from './oracle.js';
import { runChaos } from './run.js';

const SHORT = 1000;
const TURNS = Number(process.env.TURNS ?? SHORT);
/** The run, kept to be falsified. A long one is not kept. */
const facts = [];

test(`${TURNS} turns of chaos with seed ${SEED} break no invariant`, { timeout: 0 }, async () => {
  const { note, breaches, tally } = startOracle();
  const hasFinished = await runChaos(TURNS, (fact) => {
    note(fact);
    if (TURNS <= SHORT) facts.push(fact);
  });
  if (process.env.TURNS) console.table(Object.fromEntries(Object.entries(tally).sort()));

  expect(breaches).toEqual({});
  expect(hasFinished).toBe(true);
  expect(tally.answered).toBeGreaterThan(0.7 * TURNS);
  const faults = ['shard died', 'store died', 'agent removed', 'agent purged', 'CANCELLED', 'AGENT_REMOVED'];
  const refusals = ['reset', 'eof', 'stall', 400, 429, 500].map((fault) => `provider ${fault}`);
  expect(Object.keys(tally)).toEqual(expect.arrayContaining([...faults, ...refusals, 'read', 'write', 'transcript']));
});

describe.runIf(TURNS <= SHORT)('the oracle catches', () => {
  const lost = () => [];
  const doubled = (fact) => [fact, fact];
  const edited = (edit) => (fact) => [{ ...fact, messages: edit(fact.messages) }];
  const endsInResult = ({ messages }) => messages.at(-1).role === 'tool';
  const firstReplyAt = (messages) => messages.findIndex(({ content }) => /^Reply .*>\.$/.test(content));
  const isLong = ({ messages }) => messages.filter(({ content }) => /^Reply .*>\.$/.test(content)).length > 4;
  const withoutFirstTurns = (messages) => messages.slice(firstReplyAt(messages) + 1);
  const firstTurnsLast = (messages) => [
    ...withoutFirstTurns(messages),
    ...messages.slice(0, firstReplyAt(messages) + 1),
  ];
  const withStranger = (messages) => messages.with(-1, { ...messages.at(-1), content: mark('stranger') });
  const any = () => true;

  test.each([
    ['a lost outcome', 'one outcome', 'settled', any, lost],
    ['a second outcome', 'one outcome', 'ended', any, doubled],
    [
      'a stream that differs from its reply',
      'one outcome',
      'settled',
      (fact) => fact.streamed,
      (fact) => [{ ...fact, streamed: '' }],
    ],
    ['a second write', 'no write twice', 'tool', ({ effect }) => effect === 'write', doubled],
    ['turns that changed places', 'sessions in order', 'transcript', isLong, edited(firstTurnsLast)],
    ['an answered turn that is not stored', 'sessions in order', 'transcript', isLong, edited(withoutFirstTurns)],
    ["a stranger's tool result", 'no foreign text', 'request', endsInResult, edited(withStranger)],
    ['a call with no result', 'transcripts can be sent', 'request', endsInResult, edited((all) => all.slice(0, -1))],
  ])('%s', (_, invariant, type, isVictim, falsify) => {
    const victim = facts.find((fact) => fact.type === type && isVictim(fact));
    const { note, breaches } = startOracle();
    for (const fact of facts.flatMap((fact) => (fact === victim ? falsify(fact) : fact))) note(fact);
    expect(Object.keys(breaches)).toEqual([invariant]);
  });
});
