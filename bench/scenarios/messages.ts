import assert from 'node:assert/strict';
import { Provider, Runtime } from 'rookery';
import type { Scenario } from '../harness/scenario.ts';

const CHAINS = 100;

/** The model is a function that passes each message on, so that the figure is the runtime's and not a server's. */
const provider = Provider.custom({
  model: 'relay',
  generate({ systemPrompt = '', messages }) {
    if (messages.at(-1)?.role === 'tool') return { text: 'Passed on.' };
    return { toolCalls: [{ name: 'tell_agent', input: { agent: systemPrompt.split('\n')[0], message: 'News.' } }] };
  },
});

/** A hundred messages go round a ring of agents. Each hop is a stored turn of two model calls and a `tell_agent`. */
export const run: Scenario = async ({ quick }) => {
  const agents = quick ? 200 : 20_000;
  const hops = agents / CHAINS;
  await using runtime = await Runtime.start({ provider, maxHops: hops - 1 });
  for (let index = 0; index < agents; index++) {
    const next = `agent-${(index + 1) % agents}`;
    runtime.agent({ id: `agent-${index}`, systemPrompt: next, peers: [next] });
  }
  const startedAt = performance.now();
  for (let index = 0; index < agents; index += hops) runtime.getAgent(`agent-${index}`)?.tell('News.');
  await runtime.idle();
  const seconds = (performance.now() - startedAt) / 1000;
  assert.equal(runtime.stats().completedTurns, agents);
  return { figures: { messagesPerSecond: (agents - CHAINS) / seconds } };
};
