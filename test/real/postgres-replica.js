// One replica of a backend. It runs the turns that its parent sends, and tells it of each call of its `write` tool.
import { setTimeout as sleep } from 'node:timers/promises';
import { Access, Provider, Runtime, tool, Workspace } from 'rookery';
import { postgresStore } from 'rookery/postgres';

const { url, baseUrl, leaseMs } = JSON.parse(process.argv[2]);
const runtime = await Runtime.start({
  provider: Provider.openaiCompatible({ baseUrl, model: 'mock' }),
  workspace: Workspace.stateless(await postgresStore({ url }), { leaseMs }),
  workers: 1,
});
const pay = tool({
  name: 'pay',
  description: 'Pays.',
  input: { type: 'object' },
  effect: 'write',
  async execute({ what }, { context }) {
    process.send({ paying: what });
    await sleep(context.payMs);
    return 'paid';
  },
});
const agent = runtime.agent({ id: 'a', access: Access.full(), tools: [pay] });

process.on('message', async ({ text, isNote, payMs = 5, session = 's', id }) => {
  const work = isNote
    ? agent.sessions.append(session, { role: 'user', content: text })
    : agent.run(text, { session, id, context: { payMs } });
  process.send({
    text,
    result: await work.then(
      (outcome) => outcome?.reply ?? 'noted',
      ({ code }) => code,
    ),
  });
});
process.on('disconnect', () => process.exit());
process.send({ isReady: true });
