import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { startMock } from 'rookery/testing';
import { expect, onTestFinished, test } from 'vitest';
import { sharedPostgres } from '../support/postgres.js';
import { outline, paying } from '../support/replica-script.js';

const postgres = sharedPostgres();
const UNKNOWN = expect.stringMatching(/outcome is unknown/);

/** Two processes on one schema. `payments` lists every call of their `write` tool. */
async function startReplicas({ leaseMs } = {}) {
  const schema = postgres.newSchema();
  const mock = await startMock({ script: paying, latencyMs: 5, record: false });
  onTestFinished(() => mock.close());
  const settings = { url: `${postgres.server.url}?schema=${schema}`, baseUrl: mock.baseUrl, leaseMs };
  const payments = [];

  async function start() {
    const child = fork(new URL('postgres-replica.js', import.meta.url), [JSON.stringify(settings)], { execArgv: [] });
    onTestFinished(() => void child.kill('SIGKILL'));
    await once(child, 'message');
    const waiting = new Map();
    child.on('message', ({ paying, text, result }) => (paying ? payments.push(paying) : waiting.get(text)(result)));
    const send = (text, options = {}) =>
      new Promise((resolve) => {
        waiting.set(text, resolve);
        child.send({ text, ...options });
      });
    return { child, send };
  }

  const [first, second, store] = await Promise.all([start(), start(), postgres.open({ schema })]);
  const said = async (session = 's') =>
    outline((await store.read('a', session, 0)).records.flatMap((text) => JSON.parse(text).messages));
  const paid = (count) => expect.poll(() => payments, { timeout: 20_000 }).toHaveLength(count);
  return { first, second, store, payments, said, paid };
}

test('turns, writes and notes that two processes pour into one session each stay whole, through a crash of Postgres', async () => {
  const { first, second, payments, said, paid } = await startReplicas();
  const sent = ['first', 'second'].map((name) =>
    Array.from({ length: 90 }, (_, n) => `${['pay', 'say', 'note'][n % 3]} ${name} ${n}`),
  );
  const results = [first, second].flatMap(({ send }, at) =>
    sent[at].map((text) => send(text, { isNote: text.startsWith('note') })),
  );
  await expect.poll(() => payments.length, { timeout: 20_000 }).toBeGreaterThan(10);
  await postgres.server.restart({ kill: true });

  expect(await Promise.all(results)).toEqual(sent.flat().map((text) => (/^note/.test(text) ? 'noted' : `re: ${text}`)));
  await paid(60);
  const transcript = await said();
  const order = transcript.filter((text) => sent.flat().includes(text));
  const whole = (text) => ({ p: [text, 'call', 'paid', `re: ${text}`], s: [text, `re: ${text}`], n: [text] })[text[0]];
  expect(transcript).toEqual(order.flatMap(whole));
  expect(sent.map((own) => order.filter((text) => own.includes(text)))).toEqual(sent);
  expect(payments).toEqual(order.filter((text) => text.startsWith('pay')));
});

test("a killed process's open turns are taken over within 30 s by default, and no write is repeated", async () => {
  const { first, second, payments, said, paid } = await startReplicas();
  for (const session of ['s', 'noted', 'resent']) first.send(`pay ${session}`, { session, id: 't', payMs: 600_000 });
  await paid(3);
  first.child.kill('SIGKILL');

  const taken = Promise.all([
    second.send('pay resent', { session: 'resent', id: 't' }),
    second.send('hello'),
    second.send('note', { session: 'noted', isNote: true }),
  ]);
  const late = sleep(30_000, 'still waiting', { ref: false });
  expect(await Promise.race([taken, late])).toEqual(['re: pay resent', 're: hello', 'noted']);
  expect(await said('resent')).toEqual(['pay resent', 'call', UNKNOWN, 're: pay resent']);
  expect(await said('noted')).toEqual(['pay noted', 'call', 'note']);
  expect(await said()).toEqual(['pay s', 'call', 'hello', 're: hello']);
  expect(payments).toHaveLength(3);
});

test('a process that is paused past its lease writes nothing when it goes on', async () => {
  const { first, second, store, payments, said, paid } = await startReplicas({ leaseMs: 1000 });
  const heartbeats = () => store.listRecords('', 'replicas', { limit: 9 });
  const stale = ['s', 'resent'].map((session) => first.send(`pay ${session}`, { session, id: 't', payMs: 3000 }));
  await paid(2);
  await expect.poll(heartbeats, { timeout: 20_000 }).toHaveLength(1);
  first.child.kill('SIGSTOP');
  await Promise.all([second.send('hello'), second.send('pay resent', { session: 'resent', id: 't' })]);
  first.child.kill('SIGCONT');

  expect(await Promise.all(stale)).toEqual(['WORKER_CRASHED', 're: pay resent']);
  expect(await said()).toEqual(['pay s', 'call', 'hello', 're: hello']);
  expect(await said('resent')).toEqual(['pay resent', 'call', UNKNOWN, 're: pay resent']);
  expect(payments).toHaveLength(2);
  await expect.poll(heartbeats, { timeout: 20_000 }).toEqual([]);
});
