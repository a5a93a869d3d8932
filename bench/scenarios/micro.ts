import assert from 'node:assert/strict';
import type { Runtime } from 'rookery';
import { Bench, type Fn, type FnOptions } from 'tinybench';
import { inLanes, LANES, verifyTurns } from '../harness/fleet.ts';
import { callMock } from '../harness/mock-control.ts';
import type { Scenario } from '../harness/scenario.ts';
import { startRuntime, tools } from '../subjects/rookery.ts';
import { toolRuns } from '../tools.ts';
import { messageFor, promptFor, REPLY, replyChunks } from '../workload.ts';

const BATCH = 500;
const CHUNKS = 5000;
const settings = { systemPrompt: promptFor('micro'), tools };
const message = messageFor('micro');

/** One call of `fn` does `operations` operations. The hooks are not timed. */
interface Task extends FnOptions {
  operations: number;
  fn: Fn;
}

function register(runtime: Runtime): Task {
  const ids = Array.from({ length: BATCH }, (_, index) => `agent-${index}`);
  return {
    operations: BATCH,
    fn() {
      for (const id of ids) runtime.agent({ id, systemPrompt: settings.systemPrompt, tools });
    },
    async afterEach() {
      assert(ids.every((id) => runtime.getAgent(id)));
      await Promise.all(ids.map((id) => runtime.removeAgent(id)));
    },
  };
}

/** Posts mail behind a turn that the mock holds. Cancelling it then shows that all of it was waiting. */
function mailbox(runtime: Runtime): Task {
  let heldTurn: Promise<unknown>;
  const agent = runtime.agent({ id: 'mailbox', ...settings, concurrency: 1, mailboxSize: 2 * BATCH });
  const turns: ReturnType<typeof agent.turn>[] = [];
  return {
    operations: BATCH,
    async beforeAll() {
      await callMock('configure', { hold: true });
      heldTurn = agent.run(message);
      await callMock('waitUntilHeld', 1);
    },
    fn() {
      while (turns.length < BATCH) turns.push(agent.turn(message));
    },
    async afterEach() {
      const cancelled = turns.splice(0).map((turn) => {
        turn.cancel();
        return assert.rejects(turn.outcome, { code: 'CANCELLED' });
      });
      await Promise.all(cancelled);
    },
    async afterAll() {
      await callMock('configure', { hold: false });
      await heldTurn;
    },
  };
}

/** A turn whose reply is so long that reading it is nearly all of the work. */
function parse(runtime: Runtime): Task {
  const agent = runtime.agent({ id: 'parse', ...settings });
  const expected = replyChunks(CHUNKS).join('');
  return {
    operations: CHUNKS,
    beforeAll: () => callMock('configure', { chunks: CHUNKS }),
    fn: async () => assert((await agent.run(message, { session: false })).reply === expected),
  };
}

/** Appends an exchange to each of 64 new sessions at once. */
function commit(runtime: Runtime): Task {
  const { sessions } = runtime.agent({ id: 'commit' });
  const exchange = [
    { role: 'user', content: message },
    { role: 'assistant', content: REPLY },
  ] as const;
  let made = 0;
  return {
    operations: LANES,
    fn: () => inLanes(LANES, () => sessions.append(`session-${++made}`, [...exchange])),
    afterEach: async () => assert.equal((await sessions.messages(`session-${made}`)).at(-1)?.content, REPLY),
  };
}

const TASKS = { registerUs: register, mailboxUs: mailbox, parseUs: parse, commitUs: commit };

/** Single operations through the public API, in microseconds of wall time each. */
export const run: Scenario = async ({ baseUrl, quick }) => {
  await using runtime = await startRuntime(baseUrl);
  const figures: Record<string, number> = {};
  const details: Record<string, object> = {};
  for (const [name, makeTask] of Object.entries(TASKS)) {
    const { operations, fn, ...hooks } = makeTask(runtime);
    // Sized by count, since the untimed hooks take longer than some of the tasks.
    const bench = new Bench({
      time: 0,
      iterations: quick ? 3 : 40,
      warmupTime: 0,
      warmupIterations: quick ? 1 : 10,
      throws: true,
    });
    const [task] = await bench.add(name, fn, { ...hooks, async: true }).run();
    assert(task?.result.state === 'completed');
    const { p50, rme, samplesCount } = task.result.latency;
    figures[name] = (p50 * 1000) / operations;
    details[name] = { operations, samplesCount, marginPercent: rme };
  }
  await verifyTurns(toolRuns);
  return { figures, details };
};
