import { diceFor } from '../support/dice.js';

/** Every text in a run carries a mark that says whose it is, and from which turn. */
export const mark = (owner, turn = 0) => `<${owner}#${turn}>`;
export const marksIn = (text) =>
  Array.from(text.matchAll(/<([\w.]+)#(\d+)>/g), ([, owner, turn]) => ({ owner, turn: Number(turn) }));

/** The tools that a turn calls, round by round. */
const PLANS = [[], [], [['read']], [['write']], [['read'], ['write']], [['write', 'read', 'write'], ['write']]];

const FAULTS = {
  reset: (reply) => ({ ...reply, fault: 'reset' }),
  eof: (reply) => ({ ...reply, fault: 'eof' }),
  stall: (reply) => ({ ...reply, fault: 'stall' }),
  400: () => ({ status: 400 }),
  429: () => ({ status: 429, headers: { 'retry-after-ms': '5' } }),
  500: () => ({ status: 500 }),
};

/**
 * The mock's script. It asks for each round of calls only while the request shows no sign of that round, so a `write`
 * that runs twice is the runtime's doing. No two replies are alike, so a turn that is answered twice shows too.
 */
export function unreliableModel(note) {
  const requestsOf = new Map();
  return ({ body: { messages }, lastUserText, index }) => {
    note({ type: 'request', messages });
    const [{ owner, turn }] = marksIn(lastUserText);
    const steps = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
    const round = steps.filter(({ tool_calls }) => tool_calls).length;
    const names = diceFor('plan', turn).pick(PLANS)[round];
    const reply = names
      ? { toolCalls: names.map((name, at) => ({ name, input: { job: `${mark(owner, turn)} ${round}.${at}` } })) }
      : { text: ['Reply ', `${index} `, 'to ', mark(owner, turn), '.'] };

    requestsOf.set(turn, (requestsOf.get(turn) ?? 0) + 1);
    const dice = diceFor('request', turn, requestsOf.get(turn));
    const paced = { ...reply, chunkDelayMs: dice.pick([0, 0, 2]) };
    if (!dice.chance(0.04)) return paced;
    const fault = dice.pick(Object.keys(FAULTS));
    note({ type: 'fault', fault: `provider ${fault}`, turn });
    return FAULTS[fault](paced);
  };
}
