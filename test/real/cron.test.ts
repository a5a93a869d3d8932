import { randomUUID } from 'node:crypto';
import { Workspace } from 'rookery';
import { postgresStore } from 'rookery/postgres';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { sharedStoreTests } from '../cron/shared-store.js';
import { startNode, until } from '../cron/support.js';
import { runScript, startNode as startProcess } from '../support/process.js';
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

test('a process that is stopped past its lease adds nothing when it is continued', async () => {
  const options = newOptions();
  const source = `
    import { Provider, Runtime } from 'rookery';
    import { startCron } from 'rookery/cron';
    import postgres from 'rookery/postgres';
    const generate = () => {
      console.log('asked');
      process.kill(process.pid, 'SIGSTOP');
      return { text: 'stale' };
    };
    const provider = Provider.custom({ model: 'm', generate });
    const runtime = await Runtime.start({ provider, modules: [postgres(${JSON.stringify(options)})] });
    runtime.agent({ id: 'a' });
    runtime.events.on('turn-ended', ({ outcome }) => runtime.close().then(() => console.log(outcome?.reply)));
    await (await startCron(runtime)).set({ name: 'job', agent: 'a', message: 'tick', schedule: 'in 1s' });`;
  const paused = startProcess(['--input-type=module', '--eval', source]);
  await until(() => paused.output.stdout !== '');
  const other = await startNode({ workspace: Workspace.stateless(await connect(options)), cron: { leaseMs: 500 } });
  await other.settled();
  const runs = await other.cron.history('job');
  expect(runs).toMatchObject([{ status: 'ok', reply: 're: tick' }]);
  paused.child.kill('SIGCONT');
  expect(await paused.ended).toMatchObject({ status: 0, stdout: 'asked\nre: tick\n' });
  expect(await other.cron.history('job')).toEqual(runs);
});
