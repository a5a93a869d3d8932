import { Access } from 'rookery';
import { expect, onTestFinished, test } from 'vitest';
import { startCluster, until } from '../support/cluster.js';
import { simpleTool } from '../support/fleet.js';
import { damaged, SLIP, samples } from '../support/fuzz.js';
import { startRedis } from '../support/servers.js';

test('a damaged job is answered or refused, never widens its agent, and stops no node', async () => {
  const server = await startRedis();
  onTestFinished(() => server.stop());
  const tools = [simpleTool('look', () => ''), simpleTool('pay', () => '')];
  const settings = { access: Access.supervised(), tools, disallowTools: ['pay'] };
  const { agent, redis, keys, addNode, mock } = await startCluster(server, { nodes: 0, agent: settings });
  const history = [{ role: 'assistant', content: 'Hello' }];
  const options = { access: Access.supervised(), allowTools: ['*'], history, stop: ['x'], budget: { maxTokens: 1e6 } };
  const send = () => agent.run([{ type: 'text', text: 'Hi' }], options).catch((error) => error);

  const outcomes = [send()];
  const [first] = await until(async () => (await keys('turn:*')).length > 0 && keys('turn:*'));
  const jobs = await samples(150, damaged(JSON.parse(await redis.hget(first, 'job'))));
  outcomes.push(...jobs.slice(1).map(send));
  await until(async () => (await keys('turn:*')).length === jobs.length);
  for (const [at, key] of (await keys('turn:*')).entries()) {
    const { id, sessionId } = JSON.parse(await redis.hget(key, 'job'));
    const own = (name, value) => (jobs[at][name]?.length > 20 ? { [name]: value } : {});
    await redis.hset(key, 'job', JSON.stringify({ ...jobs[at], ...own('id', id), ...own('sessionId', sessionId) }));
  }
  await addNode();

  const refusals = (await Promise.all(outcomes)).filter(({ code }) => code);
  expect(refusals.length).toBeLessThan(jobs.length);
  for (const { code, message } of refusals) {
    expect(code, message).toMatch(/^(INVALID_\w+|AGENT_NOT_FOUND|DUPLICATE_ID|BUDGET_EXCEEDED)$/);
    expect(message).not.toMatch(SLIP);
  }
  expect(mock.requests.flatMap(({ body }) => body.tools ?? []).map((tool) => tool.function.name)).not.toContain('pay');
  expect((await agent.run('Still there?')).reply).toBe('re: Still there?');
});
