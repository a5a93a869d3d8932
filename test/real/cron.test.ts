import { randomUUID } from 'node:crypto';
import { Workspace } from 'rookery';
import { postgresStore } from 'rookery/postgres';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { sharedStoreTests } from '../cron/shared-store.js';
import { startNode } from '../cron/support.js';
import { runScript } from '../support/process.js';
import { startPostgres } from '../support/servers.js';

let server: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

const newOptions = () => ({ url: server.url, schema: `cron_${randomUUID().slice(0, 8)}` });

async function connect(options) {
  const store = await postgresStore(options);
  onTestFinished(() => store.close());
  return store;
}

sharedStoreTests(() => {
  const options = newOptions();
  return () => connect(options);
});

test('a run whose process is killed is made by another', async () => {
  const options = newOptions();
  const { status } = await runScript(`
    import { Provider, Runtime } from 'rookery';
    import { startCron } from 'rookery/cron';
    import postgres from 'rookery/postgres';
    const provider = Provider.custom({ model: 'm', generate: () => process.kill(process.pid, 'SIGKILL') });
    const runtime = await Runtime.start({ provider, modules: [postgres(${JSON.stringify(options)})] });
    runtime.agent({ id: 'a' });
    await (await startCron(runtime)).set({ name: 'job', agent: 'a', message: 'tick', schedule: 'in 1s' });`);
  expect(status).toBe(null);
  const other = await startNode({ workspace: Workspace.stateless(await connect(options)), cron: { leaseMs: 500 } });
  await other.settled();
  expect(other.calls).toEqual(['tick']);
  expect(await other.cron.history('job')).toMatchObject([{ status: 'ok' }]);
});
