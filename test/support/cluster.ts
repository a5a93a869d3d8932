import { randomUUID } from 'node:crypto';
import { Redis } from 'ioredis';
import { Provider, Runtime, Workspace } from 'rookery';
import { Cluster, clusterNode } from 'rookery/cluster';
import { MemoryStore, startMock } from 'rookery/testing';
import { onTestFinished, vi } from 'vitest';
import { echo } from './fleet.js';

export function until(condition, timeout = 20_000) {
  return vi.waitUntil(condition, { timeout, interval: 10 });
}

/** A cluster of its own on `server`, with its nodes in this process. Each has an agent `a`, with the settings in `agent`. */
export async function startCluster(server, { script = echo, nodes = 1, agent = {}, node = {}, client = {} } = {}) {
  const where = { queue: server.url, prefix: `test-${randomUUID()}` };
  const mock = await startMock({ script });
  onTestFinished(() => mock.close());
  const store = new MemoryStore();

  async function addNode(runtimeOptions = {}) {
    const provider = Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: 'mock', apiKey: 'key-of-the-node' });
    const workspace = Workspace.stateless(store);
    const runtime = await Runtime.start({ provider, workspace, workers: 1, allowMultiple: true, ...runtimeOptions });
    onTestFinished(() => runtime.close({ drainMs: 0 }));
    runtime.agent({ id: 'a', ...agent });
    await runtime.use(clusterNode({ ...where, ...node }));
    return runtime;
  }

  async function connect(options = {}) {
    const cluster = await Cluster.connect({ ...where, ...client, ...options });
    onTestFinished(() => cluster.close());
    return cluster;
  }

  const redis = new Redis(server.url, { maxRetriesPerRequest: null }).on('error', () => {});
  onTestFinished(() => redis.disconnect());
  const runtimes = await Promise.all(Array.from({ length: nodes }, () => addNode()));
  const cluster = await connect();
  const keys = async (pattern = '*') => (await redis.keys(`${where.prefix}:${pattern}`)).sort();
  return { cluster, agent: cluster.agent('a'), runtimes, mock, store, redis, keys, addNode, connect, ...where };
}

/** Collects the arguments of every command that Redis runs from now on. */
export async function recordCommands(redis) {
  const monitor = await redis.monitor();
  onTestFinished(() => monitor.disconnect());
  const commands = [];
  monitor.on('monitor', (_time, args) => commands.push(args));
  return async () => {
    const mark = randomUUID();
    await redis.echo(mark);
    await until(() => commands.some((args) => args.includes(mark)));
    return commands;
  };
}

export async function userTexts(runtime, session, agent = 'a') {
  const messages = await runtime.getAgent(agent).sessions.messages(session);
  return messages.filter(({ role }) => role === 'user').map(({ content }) => content);
}
