import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Access, type Agent, McpServer, type RookeryError } from 'rookery';
import { countDescendants, countFiles, countThreads, watchListeners } from '../harness/census.ts';
import { inLanes, LANES } from '../harness/fleet.ts';
import { MiB, median, settledRss } from '../harness/measure.ts';
import { callMock } from '../harness/mock-control.ts';
import { NOTE } from '../harness/module-tool.ts';
import { NOTES_SERVER, openProps } from '../harness/props.ts';
import type { Scenario } from '../harness/scenario.ts';
import { startRuntime, tools } from '../subjects/rookery.ts';
import { messageFor, promptFor, replyChunks } from '../workload.ts';

const SAMPLES = 20;
const SESSIONS_AN_AGENT = 5;
const TURNS_A_SESSION = 4;
const CHUNKS = 8;
const REPLY = replyChunks(CHUNKS).join('');
/** Long enough for kept-alive sockets to close, so that what is counted is what stays. */
const REST_MS = 5000;

const CALLS = {
  shell: { name: 'shell', input: { command: 'cat note.txt' } },
  mcp: { name: 'notes__read' },
};

/**
 * A million turns on agents that come and go, each under a new id. The load stops 20 times for a sample. The first
 * quarter is warm-up, and a figure is the median of the last quarter's samples less that of the second's.
 */
export const run: Scenario = async ({ quick, baseUrl }) => {
  const countListeners = watchListeners();
  await callMock('configure', { chunks: CHUNKS });
  await using props = await openProps(
    ({ lastUserText, toolResults }) => toolResults[0] ?? { toolCalls: [CALLS[lastUserText as keyof typeof CALLS]] },
  );
  await using runtime = await startRuntime(baseUrl);
  const provider = props.mock.provider();
  const { signal } = new AbortController();
  const tally = { turns: 0, agents: 0, cancelled: 0, removedMidTurn: 0, shell: 0, mcp: 0 };

  async function converse(agent: Agent, session: string): Promise<void> {
    for (let at = 0; at < TURNS_A_SESSION; at++) {
      const number = tally.turns++;
      const id = number % 5 === 0 ? `turn-${number}` : undefined;
      const turn = agent.turn(messageFor(agent.id), { session, id, signal, timeoutMs: 600_000 });
      if (number % 23 === 0) setTimeout(() => turn.cancel(), number % 7);
      try {
        if (number % 2 === 0) for await (const _ of turn);
        assert.equal((await turn.outcome).reply, REPLY);
      } catch (error) {
        if ((error as RookeryError).code !== 'CANCELLED') throw error;
        tally.cancelled++;
      }
    }
  }

  async function live(number: number): Promise<void> {
    const id = `agent-${number}`;
    const agent = runtime.agent({ id, systemPrompt: promptFor(id), tools });
    for (let at = 0; at < SESSIONS_AN_AGENT; at++) await converse(agent, `session-${at}`);
    await agent.sessions.delete('session-0');
    const cutOff = agent.run(messageFor(id)).catch(({ code }) => {
      assert.equal(code, 'AGENT_REMOVED');
      tally.removedMidTurn++;
    });
    await Promise.all([cutOff, runtime.removeAgent(id, { purge: number % 2 === 0 })]);
  }

  /** An agent that starts a jailed shell, or an MCP server of its own. */
  async function spawn(kind: keyof typeof CALLS, number: number): Promise<void> {
    const mcp = kind === 'mcp' ? [McpServer.stdio({ ...NOTES_SERVER, perAgent: true })] : [];
    const { actionDir } = props;
    await using agent = runtime.agent({ id: `${kind}-${number}`, provider, access: Access.full(), actionDir, mcp });
    assert.match((await agent.run(kind, { signal })).reply, new RegExp(NOTE));
    tally[kind]++;
  }

  async function sample() {
    await sleep(quick ? 0 : REST_MS);
    const rssMiB = (await settledRss()) / MiB;
    const [files, threads, children] = [countFiles(), countThreads(), countDescendants()];
    return { turns: tally.turns, rssMiB, files, threads, children, listeners: countListeners() };
  }

  const samples: Awaited<ReturnType<typeof sample>>[] = [];
  const agentsASample = (quick ? 4000 : 1_000_000) / SAMPLES / SESSIONS_AN_AGENT / TURNS_A_SESSION;
  while (samples.length < SAMPLES) {
    await inLanes(LANES, async () => {
      while (tally.agents < (samples.length + 1) * agentsASample) {
        const number = tally.agents++;
        if (number % 50 === 0) await spawn('shell', number);
        if (number % 500 === 0) await spawn('mcp', number);
        await live(number);
      }
    });
    samples.push(await sample());
  }
  const { faults, firstFault } = await callMock('tally');
  assert.equal(faults, 0, firstFault);
  assert.equal(runtime.stats().shardCrashes, 0, 'A shard was replaced, which would hide what it had leaked.');
  assert.ok(Object.values(tally).every(Boolean), `Some kind of churn never happened: ${JSON.stringify(tally)}`);

  const quarter = (at: number, name: keyof (typeof samples)[number]): number =>
    median(samples.slice((at * SAMPLES) / 4, ((at + 1) * SAMPLES) / 4).map((values) => values[name]));
  const growth = (name: keyof (typeof samples)[number]): number => quarter(3, name) - quarter(1, name);
  return {
    figures: {
      soakRssGrowth: (100 * growth('rssMiB')) / quarter(1, 'rssMiB'),
      soakFilesAdded: growth('files'),
      soakListenersAdded: growth('listeners'),
      soakChildrenAdded: growth('children'),
    },
    details: { ...tally, samples },
  };
};
