import assert from 'node:assert/strict';
import { Runtime } from 'rookery';
import { inLanes, LANES } from '../harness/fleet.ts';
import { kibPerAgent, type MemorySample, settledRss } from '../harness/measure.ts';
import { NOTE } from '../harness/module-tool.ts';
import { openProps } from '../harness/props.ts';
import type { Scenario } from '../harness/scenario.ts';
import { promptFor } from '../workload.ts';

const toolCalls = [
  { name: 'read_file', input: { path: 'note.txt' } },
  { name: 'read_skill', input: { name: 'notes' } },
  { name: 'notes__read' },
];

/** Idle agents that have each used a file, a skill and one shared MCP server. */
export const run: Scenario = async ({ quick }) => {
  await using props = await openProps(({ toolResults }) =>
    toolResults.length > 0 ? `${toolResults.filter((result) => result.includes(NOTE)).length} found` : { toolCalls },
  );
  const { mock, actionDir, skillsDir, mcp } = props;
  await using runtime = await Runtime.start({ provider: mock.provider() });
  async function giveTurn(id: string): Promise<void> {
    const agent = runtime.getAgent(id) ?? runtime.agent({ id, systemPrompt: promptFor(id), actionDir, skillsDir, mcp });
    assert.equal((await agent.run('Find the note.')).reply, '3 found');
  }

  // Threads, heaps and code settle first, so that the slope is owed to the agents.
  await inLanes(LANES, async (lane) => {
    for (let left = quick ? 1 : 100; left > 0; left--) await giveTurn(`warm-${lane}`);
  });
  const samples: MemorySample[] = [];
  let made = 0;
  for (const agents of quick ? [0, 10, 20] : [0, 200, 400, 600, 800, 1000]) {
    await inLanes(LANES, async () => {
      while (made < agents) await giveTurn(`agent-${made++}`);
    });
    samples.push({ agents, rss: await settledRss() });
  }
  return { figures: { equippedKiB: kibPerAgent(samples) }, details: { samples } };
};
