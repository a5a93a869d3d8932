import assert from 'node:assert/strict';
import { Provider, Runtime } from 'rookery';
import { type MemoryModule, memory } from 'rookery/memory';
import type { Scenario } from '../harness/scenario.ts';

const VOCABULARY = 50_000;
const WORDS_EACH = 12;
const PER_AGENT = 1000;
const WRITES_AT_ONCE = 1000;

/** Draws words by rank, where the nth commonest is about n times rarer than the first. */
function zipf(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return Math.floor(VOCABULARY ** (state / 2_147_483_647));
  };
}

const spelled = (ranks: number[]): string => ranks.map((rank) => `w${rank}`).join(' ');

function wordsOf(index: number): number[] {
  return Array.from({ length: WORDS_EACH }, zipf(1 + ((index * 2_654_435_761) % 2_147_483_646)));
}

/** The commonest word is in half of all memories. Middling words are the hard case: each has many, and they share few. */
const QUERIES: Record<string, (index: number) => string> = {
  mixed: (index) => `What about ${spelled([...wordsOf(index).slice(0, 3), 1, 2])}?`,
  middling: (index) => spelled([20 + (index % 29), 50 + (index % 47), 100 + (index % 101)]),
  common: (index) => spelled([1, 2, 3, 4 + (index % 7)]),
};

type AgentOf = (index: number) => string;

async function fill(memories: MemoryModule, agentOf: AgentOf, from: number, to: number): Promise<void> {
  for (let start = from; start < to; start += WRITES_AT_ONCE) {
    const indexes = Array.from({ length: WRITES_AT_ONCE }, (_, offset) => start + offset);
    await Promise.all(
      indexes.map((index) => memories.remember({ agent: agentOf(index), text: spelled(wordsOf(index)) })),
    );
  }
}

/** The mean time of a recall of each kind, one at a time, after as many others to warm up. */
async function timeRecalls(memories: MemoryModule, agentOf: AgentOf, stored: number, count: number) {
  const meanUs: Record<string, number> = {};
  for (const [kind, queryOf] of Object.entries(QUERIES)) {
    let startedAt = 0;
    for (let round = 0; round < 2 * count; round++) {
      if (round === count) startedAt = performance.now();
      const index = (round * 611_953) % stored;
      const found = await memories.recall({ agent: agentOf(index), query: queryOf(index) });
      assert.equal(found.memories.length, 5);
    }
    meanUs[kind] = ((performance.now() - startedAt) * 1000) / count;
  }
  return meanUs;
}

async function grow(agentOf: AgentOf, large: number, recalls: number) {
  const small = 10_000;
  const memories = memory();
  const provider = Provider.custom({ model: 'unused', generate: () => ({ text: '' }) });
  await using _runtime = await Runtime.start({ provider, modules: [memories] });
  await fill(memories, agentOf, 0, small);
  const smallUs = await timeRecalls(memories, agentOf, small, recalls);
  const startedAt = performance.now();
  await fill(memories, agentOf, small, large);
  const writesPerSecond = ((large - small) * 1000) / (performance.now() - startedAt);
  const largeUs = await timeRecalls(memories, agentOf, large, recalls);
  const growth = Math.max(...Object.entries(largeUs).map(([kind, us]) => us / (smallUs[kind] as number)));
  return { growth, smallUs, largeUs, writesPerSecond };
}

/** Recall through the host API as a workspace grows from ten thousand memories to a million. The worst kind of query counts. */
export const run: Scenario = async ({ quick }) => {
  const [large, recalls] = quick ? [20_000, 100] : [1_000_000, 2000];
  const oneAgent = await grow(() => 'agent', large, recalls);
  const manyAgents = await grow((index) => `agent-${Math.floor(index / PER_AGENT)}`, large, recalls);
  return {
    figures: {
      recallGrowthMany: manyAgents.growth,
      recallGrowthOne: oneAgent.growth,
      recallUs: oneAgent.largeUs.mixed as number,
      remembersPerSecond: oneAgent.writesPerSecond,
    },
    details: { large, manyAgents, oneAgent },
  };
};
