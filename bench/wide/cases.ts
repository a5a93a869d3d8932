import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { type Agent, type AgentSettings, Provider, type Runtime, tool } from 'rookery';
import { inLanes } from '../harness/fleet.ts';
import { KiB } from '../harness/measure.ts';
import type { Model } from './model.ts';
import type { Way } from './ways.ts';

/** The work that is timed. It throws unless it was really done. */
type Work = () => Promise<unknown>;

export interface Case {
  /** The large input is ten times this. */
  small: number;
  /** It makes thousands of calls, or needs operations, so some ways in cannot do it. */
  needs?: 'speed' | 'operations';
  prepare(size: number, way: Way, runtime: Runtime, model: Model): Work | Promise<Work>;
}

const LATIN = 'The parcel left the depot at nine, and should reach you by Friday. ';
const OTHER = '荷物は九時に倉庫を出ました。 Посылка покинула склад. غادر الطرد المستودع 📦 ';

const textOf = (length: number, sample = LATIN): string => ''.padEnd(length, sample).toWellFormed();
const agentWith = (runtime: Runtime, settings: AgentSettings = {}): Agent =>
  runtime.agent({ ...settings, id: randomUUID() });
const readTool = (name: string, result: string) =>
  tool({
    name,
    description: LATIN,
    input: { type: 'object', properties: { id: { type: 'string' } } },
    effect: 'read',
    execute: () => result,
  });

function asking(way: Way, { id }: Agent, message: string, expected: unknown): Work {
  return async () => assert.equal(await way.turn(id, message), String(expected));
}

function repeated(count: number, work: Work): Work {
  return () => {
    let left = count;
    return inLanes(64, async () => {
      while (left-- > 0) await work();
    });
  };
}

async function withHistory(runtime: Runtime, turns: number): Promise<Agent> {
  const agent = agentWith(runtime);
  for (let turn = 0; turn < turns; turn++) await agent.run(textOf(500), { session: 'long' });
  return agent;
}

function listing(way: Way, method: string, params: object, count: (result: never) => number, expected: number): Work {
  return async () => assert.equal(count((await way.call?.(method, params)) as never), expected);
}

export const CASES: Record<string, Case> = {
  'system prompt, bytes': {
    small: 10 * KiB,
    prepare: (size, way, runtime) => asking(way, agentWith(runtime, { systemPrompt: textOf(size) }), 'Hi', size + 2),
  },
  'message, bytes': {
    small: 100 * KiB,
    prepare: (size, way, runtime) => asking(way, agentWith(runtime), textOf(size), size),
  },
  'non-Latin message, characters': {
    small: 10 * KiB,
    prepare: (size, way, runtime) => asking(way, agentWith(runtime), textOf(size, OTHER), size),
  },
  'non-Latin reply over TLS, chunks': {
    small: 1000,
    prepare(size, way, runtime, { tlsUrl, ca }) {
      const provider = Provider.openaiCompatible({ baseUrl: tlsUrl, ca, model: 'mock' });
      return asking(way, agentWith(runtime, { provider }), `repeat ${size}`, '字 '.repeat(size));
    },
  },
  'earlier turns in the session': {
    small: 20,
    async prepare(size, way, runtime) {
      const { id } = await withHistory(runtime, size);
      return async () => assert.ok(Number(await way.turn(id, 'history', 'long')) > size * 2);
    },
  },
  tools: {
    small: 10,
    prepare(size, way, runtime) {
      const tools = Array.from({ length: size }, (_, at) => readTool(`tool_${at}`, ''));
      return asking(way, agentWith(runtime, { tools }), 'tools', size);
    },
  },
  'tool result, bytes': {
    small: 105 * KiB,
    prepare: (size, way, runtime) =>
      asking(way, agentWith(runtime, { tools: [readTool('fetch', textOf(size))] }), 'fetch', size),
  },
  'turns sent at once to one agent': {
    small: 300,
    needs: 'speed',
    prepare(size, way, runtime) {
      const ask = asking(way, agentWith(runtime), 'Hi', 2);
      return () => inLanes(size, ask);
    },
  },
  'agents made, asked and purged': {
    small: 100,
    needs: 'speed',
    prepare: (size, way, runtime) =>
      repeated(size, async () => {
        const id = randomUUID();
        await (way.call?.('agent.create', { id }) ?? runtime.agent({ id }));
        assert.equal(await way.turn(id, 'Hi'), '2');
        await (way.call?.('agent.remove', { id, purge: true }) ?? runtime.removeAgent(id, { purge: true }));
      }),
  },
  'turns of a transcript read': {
    small: 200,
    needs: 'operations',
    async prepare(size, way, runtime) {
      const { id: agent, sessions } = agentWith(runtime);
      for (let turn = 0; turn < size; turn++) await sessions.append('s', { role: 'user', content: textOf(500) });
      return listing(
        way,
        'session.messages',
        { agent, session: 's' },
        ({ messages }: { messages: [] }) => messages.length,
        size,
      );
    },
  },
  'memories listed': {
    small: 100,
    needs: 'operations',
    async prepare(size, way, runtime) {
      const { id: agent } = agentWith(runtime, { memory: true });
      const call = { runtime, signal: new AbortController().signal };
      await inLanes(size, async (at) =>
        runtime.operations.get('memory.remember')?.call({ agent, text: `${LATIN}${at}` }, call),
      );
      return listing(
        way,
        'memory.list',
        { agent, limit: size },
        ({ memories }: { memories: [] }) => memories.length,
        size,
      );
    },
  },
  'agents listed': {
    small: 1000,
    needs: 'operations',
    prepare(size, way, runtime) {
      const search = randomUUID().slice(0, 8);
      for (let at = 0; at < size; at++) runtime.agent({ id: `${search}-${at}` });
      return listing(way, 'agent.list', { search, limit: size }, ({ agents }: { agents: [] }) => agents.length, size);
    },
  },
};
