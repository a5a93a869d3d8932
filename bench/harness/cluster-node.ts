// One node for the cluster scenario. It also runs turns directly, to show what the same work costs with no queue.
import assert from 'node:assert/strict';
import { Provider, Runtime } from 'rookery';
import { clusterNode } from 'rookery/cluster';
import postgres from 'rookery/postgres';
import { tools } from '../subjects/rookery.ts';
import { API_KEY, MODEL, messageFor, promptFor, REPLY } from '../workload.ts';
import { inLanes, LANES } from './fleet.ts';
import { cpuMs } from './measure.ts';

export interface NodeSetup {
  baseUrl: string;
  queue: string;
  store: string;
  agentId: string;
  concurrency: number;
}

/** Its answer to each message, which is how many turns to run directly first. */
export interface NodeUsage {
  cpuMs: number;
  rss: number;
}

process.on('disconnect', () => process.exit(1));
const { baseUrl, queue, store, agentId, concurrency }: NodeSetup = JSON.parse(process.argv[2] ?? '');
const runtime = await Runtime.start({
  provider: Provider.openaiCompatible({ baseUrl, apiKey: API_KEY, model: MODEL }),
  modules: [postgres({ url: store })],
});
const agent = runtime.agent({ id: agentId, systemPrompt: promptFor(agentId), tools });
await runtime.use(clusterNode({ queue, concurrency }));

async function report(turns: number): Promise<void> {
  let left = turns;
  await inLanes(LANES, async () => {
    while (left-- > 0) assert.equal((await agent.run(messageFor(agentId))).reply, REPLY);
  });
  process.send?.({ cpuMs: cpuMs(), rss: process.memoryUsage.rss() } satisfies NodeUsage);
}

process.on('message', report);
await report(0);
