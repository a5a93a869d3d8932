import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import type { MemoryEngine, StoredMemory } from '../memory/engine.js';
import type { StoreCheck } from './store-contract.js';

const ANN = 'agent:ann';
const BOB = 'agent:bob';
const TEAM = 'shared:team';

function memoryOf(namespace: string, text: string, author?: string): StoredMemory {
  const id = hash('sha256', `${namespace} ${author} ${text}`).slice(0, 16);
  return { namespace, id, text, createdAt: 1_800_000_000_000, ...(author && { author }) };
}

const anns = (text: string) => memoryOf(ANN, text, 'ann');
const bobs = (text: string) => memoryOf(BOB, text, 'bob');

async function keep(engine: MemoryEngine, ...memories: StoredMemory[]): Promise<void> {
  await Promise.all(memories.map((memory) => engine.remember(memory)));
}

async function recalled(engine: MemoryEngine, namespaces: string[], query: string, limit = 10): Promise<string[]> {
  return (await engine.recall(namespaces, query, limit)).map(({ text }) => text);
}

async function listed(engine: MemoryEngine, namespace: string): Promise<string[]> {
  return (await engine.list(namespace, { limit: 1000 })).map(({ text }) => text).sort();
}

const RULES: Record<string, (engine: MemoryEngine) => Promise<void>> = {
  async 'a memory comes back as it was given'(engine) {
    const memory = anns(`Walnuts: "e\u0301" 鴉 🐦 '\\\r\n{"a": 1.0} ${'long '.repeat(1500)}end`);
    assert.deepEqual(await engine.remember(memory), memory);
    assert.deepEqual(await engine.list(ANN, { limit: 10 }), [memory]);
    assert.deepEqual(await engine.recall([ANN], 'walnuts', 10), [memory]);
  },

  async 'a repeat changes nothing, even at the same moment'(engine) {
    const memory = anns('Likes walnuts');
    await keep(engine, memory, memory);
    assert.deepEqual(await engine.remember({ ...memory, createdAt: memory.createdAt + 1 }), memory);
    assert.deepEqual(await engine.list(ANN, { limit: 10 }), [memory]);
    assert.deepEqual(await engine.recall([ANN], 'walnuts', 10), [memory]);
  },

  async 'recall gives the best match first, and at most the limit'(engine) {
    await keep(engine, ...['The red door is locked', 'The red car is fast', 'The blue car is slow'].map(anns));
    assert.deepEqual(await recalled(engine, [ANN], 'red car', 1), ['The red car is fast']);
    assert.equal((await recalled(engine, [ANN], 'red car', 2)).length, 2);
  },

  async 'recall searches the namespaces that it is given, and no other'(engine) {
    await keep(engine, anns('walnut one'), bobs('walnut two'), memoryOf(TEAM, 'walnut three'));
    await keep(engine, memoryOf('agent:ann-2', 'walnut four', 'ann-2'), memoryOf('shared:ann', 'walnut five'));
    assert.deepEqual(await recalled(engine, [ANN], 'walnut'), ['walnut one']);
    assert.deepEqual((await recalled(engine, [ANN, TEAM], 'walnut')).sort(), ['walnut one', 'walnut three']);
    assert.deepEqual(await recalled(engine, ['agent:a_n'], 'walnut'), []);
  },

  async 'no other namespace changes the order'(engine) {
    await keep(engine, anns('apple note'), anns('pear note'));
    const before = await recalled(engine, [ANN], 'apple pear');
    assert.equal(before.length, 2);
    await keep(engine, ...Array.from({ length: 100 }, (_, index) => bobs(`${before[0]} ${index}`)));
    assert.deepEqual(await recalled(engine, [ANN], 'apple pear'), before);
  },

  async 'a query is text, and never syntax'(engine) {
    await keep(engine, anns('walnut'), bobs('walnut of another'));
    for (const noise of ['"', "'", 'NOT', 'AND (', '*', '%', '-', 'text:', 'NEAR(', '\\', '\0', '^']) {
      assert.deepEqual(await recalled(engine, [ANN], `${noise} walnut`), ['walnut'], `with ${noise}`);
      assert.ok(!(await recalled(engine, [ANN], noise)).includes('walnut of another'));
    }
  },

  async 'list pages through one namespace by id'(engine) {
    const memories = ['a', 'b', 'c', 'd', 'e'].map(anns).sort((a, b) => (a.id < b.id ? -1 : 1));
    await keep(engine, ...memories.toReversed(), bobs('f'));
    assert.deepEqual(await engine.list(ANN, { limit: 2 }), memories.slice(0, 2));
    assert.deepEqual(await engine.list(ANN, { after: memories[1]?.id, limit: 10 }), memories.slice(2));
    assert.deepEqual(await engine.list(TEAM, { limit: 10 }), []);
  },

  async 'forget erases one memory of one namespace, which can be remembered again'(engine) {
    const memory = anns('walnut one');
    await keep(engine, memory, anns('walnut two'));
    assert.equal(await engine.forget(BOB, memory.id), false);
    assert.equal(await engine.forget(ANN, memory.id), true);
    assert.equal(await engine.forget(ANN, memory.id), false);
    assert.deepEqual(await recalled(engine, [ANN], 'walnut one'), ['walnut two']);
    assert.deepEqual(await listed(engine, ANN), ['walnut two']);
    await keep(engine, memory);
    assert.deepEqual(await recalled(engine, [ANN], 'walnut one', 1), ['walnut one']);
  },

  async 'purge erases all that one author wrote, in every namespace'(engine) {
    await engine.purge('ann');
    await keep(engine, ...Array.from({ length: 300 }, (_, index) => anns(`walnut ${index}`)), bobs('walnut'));
    await keep(engine, ...['ann', 'bob', undefined].map((by) => memoryOf(TEAM, `walnut by ${by ?? 'host'}`, by)));
    await engine.purge('ann');
    assert.deepEqual(await listed(engine, ANN), []);
    assert.deepEqual(await listed(engine, BOB), ['walnut']);
    assert.deepEqual((await recalled(engine, [ANN, TEAM], 'walnut')).sort(), ['walnut by bob', 'walnut by host']);
  },
};

/** The checks that every `MemoryEngine` must pass. Each calls `makeEngine` once, for an empty engine, as `storeContract` does. */
export function memoryEngineContract(makeEngine: () => MemoryEngine | Promise<MemoryEngine>): StoreCheck[] {
  return Object.entries(RULES).map(([name, check]) => ({ name, run: async () => check(await makeEngine()) }));
}
