import assert from 'node:assert/strict';
import { Provider, Runtime } from 'rookery';
import { verifyTurns } from '../harness/fleet.ts';
import { callMock } from '../harness/mock-control.ts';
import type { Scenario } from '../harness/scenario.ts';
import { tools } from '../subjects/rookery.ts';
import { API_KEY, MODEL, messageFor, promptFor, REPLY } from '../workload.ts';

const PER_SECOND = 1000;
const TURNS_EACH = 3;

/** All the agents start at once, against a mock that has one second's allowance saved up. */
async function race(agents: number, isConfigured: boolean) {
  const requestsPerMinute = PER_SECOND * 60;
  const baseUrl = await callMock('startLimited', requestsPerMinute);
  const rateLimit = isConfigured ? { requestsPerMinute } : undefined;
  await using runtime = await Runtime.start({
    provider: Provider.openaiCompatible({ baseUrl, apiKey: API_KEY, model: MODEL, rateLimit }),
  });
  const startedAt = performance.now();
  await Promise.all(
    Array.from({ length: agents }, async (_, index) => {
      const id = `agent-${index}`;
      const agent = runtime.agent({ id, systemPrompt: promptFor(id), tools });
      for (let turn = 0; turn < TURNS_EACH; turn++) assert.equal((await agent.run(messageFor(id))).reply, REPLY);
    }),
  );
  const allowed = PER_SECOND * ((performance.now() - startedAt) / 1000 + 1);
  const { requests, refused } = await callMock('stopLimited');
  return { reachedPercent: (100 * (requests - refused)) / allowed, refusedPercent: (100 * refused) / requests };
}

export const run: Scenario = async ({ quick }) => {
  const agents = quick ? 100 : 5000;
  const configured = await race(agents, true);
  const learnt = await race(agents, false);
  await verifyTurns(2 * agents * TURNS_EACH);
  return {
    figures: {
      knownLimitReached: configured.reachedPercent,
      knownLimitRefused: configured.refusedPercent,
      unknownLimitReached: learnt.reachedPercent,
      unknownLimitRefused: learnt.refusedPercent,
    },
  };
};
