import assert from 'node:assert/strict';
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { Cluster } from 'rookery/cluster';
import type { NodeSetup, NodeUsage } from '../harness/cluster-node.ts';
import { inLanes, LANES } from '../harness/fleet.ts';
import { cpuMs, KiB, MiB } from '../harness/measure.ts';
import { callMock } from '../harness/mock-control.ts';
import type { Scenario } from '../harness/scenario.ts';
import { type Server, startServer } from '../harness/servers.ts';
import { messageFor, REPLY } from '../workload.ts';

const AGENT = 'support';
/** A turn makes two calls. */
const SLOW_CALL_MS = 500;

/** A client, the servers, and nodes in processes of their own. */
class Rig implements AsyncDisposable {
  turns = 0;
  readonly #baseUrl: string;
  readonly #cluster: Cluster;
  readonly #redis: Server;
  readonly #postgres: Server;
  readonly #nodes: ChildProcess[] = [];

  constructor(baseUrl: string, cluster: Cluster, redis: Server, postgres: Server) {
    this.#baseUrl = baseUrl;
    this.#cluster = cluster;
    this.#redis = redis;
    this.#postgres = postgres;
  }

  async addNode(concurrency: number): Promise<void> {
    const urls = { baseUrl: this.#baseUrl, queue: this.#redis.url, store: this.#postgres.url };
    const setup: NodeSetup = { ...urls, agentId: AGENT, concurrency };
    const node = fork(new URL('../harness/cluster-node.ts', import.meta.url), [JSON.stringify(setup)]);
    this.#nodes.push(node);
    await once(node, 'message');
  }

  /** Resolves to turns a second. */
  async throughQueue(turns: number, lanes: number): Promise<number> {
    const agent = this.#cluster.agent(AGENT);
    const startedAt = performance.now();
    let left = turns;
    await inLanes(lanes, async () => {
      while (left-- > 0) assert.equal((await agent.run(messageFor(AGENT))).reply, REPLY);
    });
    this.turns += turns;
    return turns / ((performance.now() - startedAt) / 1000);
  }

  /** Has the first node run turns with no queue, and then gives what it has used so far. */
  async directly(turns: number): Promise<NodeUsage> {
    const [node] = this.#nodes as [ChildProcess];
    node.send(turns);
    this.turns += turns;
    return (await once(node, 'message'))[0];
  }

  /** CPU ms a turn, for each part. */
  async costOf(turns: number, work: (turns: number) => Promise<unknown>) {
    const read = async () => ({
      node: (await this.directly(0)).cpuMs,
      client: cpuMs(),
      redis: this.#redis.cpuMs(),
      postgres: this.#postgres.cpuMs(),
    });
    const before = await read();
    await work(turns);
    const after = await read();
    const of = (part: keyof typeof after): number => (after[part] - before[part]) / turns;
    return { client: of('client'), node: of('node'), redis: of('redis'), postgres: of('postgres') };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#nodes.map((node) => node.kill('SIGKILL') && once(node, 'exit')));
    await this.#cluster.close();
    await this.#redis[Symbol.asyncDispose]();
  }
}

async function startRig(baseUrl: string, postgres: Server): Promise<Rig> {
  const redis = await startServer('Redis', { appendfsync: 'always' });
  return new Rig(baseUrl, await Cluster.connect({ queue: redis.url }), redis, postgres);
}

/** What the same turns cost with the queue and without, on one node and a model that answers at once. */
async function measureCost(rig: Rig, turns: number) {
  const queued = (count: number): Promise<number> => rig.throughQueue(count, LANES);
  const direct = (count: number): Promise<NodeUsage> => rig.directly(count);
  await rig.addNode(LANES);
  await direct(turns / 2);
  await queued(turns / 2);
  const cost = { direct: await rig.costOf(turns, direct), queued: await rig.costOf(turns, queued) };
  return { ...cost, nodeMiB: (await rig.directly(0)).rss / MiB };
}

/** Turns a second as nodes are added. All turns are sent at once, so the nodes' caps are the only limit. */
async function measureScale(rig: Rig, cap: number, rounds: number): Promise<number[]> {
  const rates = [];
  for (const nodes of [1, 2, 3]) {
    await rig.addNode(cap);
    await rig.throughQueue(2 * cap * nodes, 2 * cap * nodes);
    rates.push(await rig.throughQueue(rounds * cap * nodes, rounds * cap * nodes));
  }
  return rates;
}

async function kibForWaitingTurn(turns: number): Promise<number> {
  await using redis = await startServer('Redis');
  await using cluster = await Cluster.connect({ queue: redis.url });
  const before = redis.rss();
  await Promise.all(Array.from({ length: turns }, () => cluster.agent(AGENT).tell(messageFor(AGENT))));
  assert.equal((await cluster.stats()).turns, turns);
  return (redis.rss() - before) / turns / KiB;
}

export const run: Scenario = async ({ baseUrl, quick }) => {
  await using postgres = await startServer('Postgres');
  let turns = 0;
  async function onNewRig<Result>(measure: (rig: Rig) => Promise<Result>): Promise<Result> {
    await using rig = await startRig(baseUrl, postgres);
    const result = await measure(rig);
    turns += rig.turns;
    return result;
  }

  const { direct, queued, nodeMiB } = await onNewRig((rig) => measureCost(rig, quick ? 200 : 10_000));
  await callMock('configure', { latencyMs: quick ? 250 : SLOW_CALL_MS });
  const [one = 0, two = 0, three = 0] = await onNewRig((rig) => measureScale(rig, quick ? 10 : 50, quick ? 4 : 12));
  const { toolCalls, replies, faults, firstFault } = await callMock('tally');
  assert.equal(faults, 0, firstFault);
  assert.deepEqual({ toolCalls, replies }, { toolCalls: turns, replies: turns });
  return {
    figures: {
      oneNodeTurns: one,
      twoNodesOfLinear: (100 * two) / (2 * one),
      threeNodesOfLinear: (100 * three) / (3 * one),
      queueClientMs: queued.client,
      queueNodeMs: queued.node - direct.node,
      queueRedisMs: queued.redis,
      queuePostgresMs: queued.postgres - direct.postgres,
      queueWaitingKiB: await kibForWaitingTurn(quick ? 1000 : 100_000),
    },
    details: { turnsPerSecond: [one, two, three], cpuMsPerTurn: { direct, queued }, nodeMiB },
  };
};
