import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Agent } from 'rookery';
import { serve } from 'rookery/server';
import { inLanes, LANES, verifyTurns } from '../harness/fleet.ts';
import type { Order, Way } from '../harness/http-clients.ts';
import { cpuMs, deadline, MiB, median } from '../harness/measure.ts';
import { callMock } from '../harness/mock-control.ts';
import type { Scenario } from '../harness/scenario.ts';
import { startRuntime, tools } from '../subjects/rookery.ts';
import { messageFor, promptFor, REPLY } from '../workload.ts';

/** The library's turn that does the same work as each way in. The OpenAI route stores nothing. */
const LIBRARY: Record<Way, (agent: Agent) => Promise<string>> = {
  rpc: async (agent) => (await agent.run(messageFor(agent.id))).reply,
  chat: async (agent) => (await agent.run(messageFor(agent.id), { session: false })).reply,
  rpcStream: (agent) => streamed(agent, undefined),
  chatStream: (agent) => streamed(agent, false),
};

async function streamed(agent: Agent, session: false | undefined): Promise<string> {
  let text = '';
  for await (const event of agent.turn(messageFor(agent.id), { session }))
    if (event.type === 'text') text += event.text;
  return text;
}

/** The server's CPU for a turn over the library's, in rounds that take turns; then many streams held at once. */
export const run: Scenario = async ({ quick, baseUrl }) => {
  const [ms, rounds, streams] = quick ? [100, 1, 100] : [1500, 5, 5000];
  const runtime = await startRuntime(baseUrl, streams);
  const agents = Array.from({ length: streams }, (_, at) =>
    runtime.agent({ id: `agent-${at}`, systemPrompt: promptFor(`agent-${at}`), tools }),
  );
  const { url, token } = await serve(runtime, { port: 0 });
  const child = fork(new URL('../harness/http-clients.ts', import.meta.url), { execArgv: [] });
  child.on('exit', (code) => assert.ok(!code, 'A client did not get its whole reply.'));

  let turns = 0;
  const overHttp = async (way: Way, clients = LANES, duration = ms): Promise<void> => {
    child.send({ url, token, way, clients, ms: duration } satisfies Order);
    const [calls] = await once(child, 'message');
    turns += calls;
  };
  const inLibrary = (way: Way): Promise<void> => {
    const isOver = deadline(ms);
    return inLanes(LANES, async (lane) => {
      for (; !isOver(); turns++) assert.equal(await LIBRARY[way](agents[lane] as Agent), REPLY);
    });
  };
  const cpuOf = async (work: () => Promise<void>): Promise<number> => {
    const [cpuBefore, turnsBefore] = [cpuMs(), turns];
    await work();
    return (cpuMs() - cpuBefore) / (turns - turnsBefore);
  };

  const cpu = {} as Record<Way, { library: number; server: number; ratio: number }>;
  for (const way of Object.keys(LIBRARY) as Way[]) {
    const pairs: [library: number, server: number][] = [];
    for (let round = 0; round <= rounds; round++)
      pairs.push([await cpuOf(() => inLibrary(way)), await cpuOf(() => overHttp(way))]);
    // The first round warms up.
    const of = (pick: (pair: [number, number]) => number): number => median(pairs.slice(1).map(pick));
    cpu[way] = {
      library: of(([library]) => library),
      server: of(([, server]) => server),
      ratio: of(([library, server]) => server / library),
    };
  }

  let rssMiB = 0;
  for (const way of ['rpcStream', 'chatStream'] as const) {
    await callMock('configure', { hold: true, chunkDelayMs: 20 });
    const answered = overHttp(way, streams, 0);
    await callMock('waitUntilHeld', streams);
    rssMiB = Math.max(rssMiB, process.memoryUsage.rss() / MiB);
    await callMock('configure', {});
    await answered;
  }

  child.disconnect();
  await verifyTurns(turns);
  await runtime.close();
  return {
    figures: {
      rpcCpu: cpu.rpc.ratio,
      rpcStreamCpu: cpu.rpcStream.ratio,
      chatCpu: cpu.chat.ratio,
      chatStreamCpu: cpu.chatStream.ratio,
      streamsHeld: streams,
      streamsRssMiB: rssMiB,
    },
    details: cpu,
  };
};
