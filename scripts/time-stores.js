// Times a folder workspace and Postgres, as a runtime calls them, and then `rookery copy`. It removes what it makes.
//   npm run build && node scripts/time-stores.js postgres://...
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { Provider, Runtime, Workspace } from 'rookery';
import postgres from 'rookery/postgres';
import { startMock } from 'rookery/testing';

const url = new URL(process.argv[2]);
const schema = `timing_${randomBytes(4).toString('hex')}`;
const folder = mkdtempSync(join(tmpdir(), 'timing-'));
const text = (size) => randomBytes(size / 2).toString('hex');
const RECORD = text(600);

/** Milliseconds a call, with `width` of them under way at once. */
async function msEach(count, width, call) {
  let next = 0;
  const start = performance.now();
  await Promise.all(
    Array.from({ length: width }, async () => {
      while (next < count) await call(next++);
    }),
  );
  return (performance.now() - start) / count;
}

async function measure(options, baseUrl) {
  let store;
  const modules = [...(options.modules ?? []), { name: 'timing', start: (host) => (store = host.store) }];
  const provider = Provider.openaiCompatible({ baseUrl, model: 'mock' });
  const runtime = await Runtime.start({ ...options, provider, modules, workers: 1 });
  const agent = runtime.agent({ id: 'turns' });
  const figures = {};
  const latency = async (name, count, call) => (figures[`${name}, ms`] = await msEach(count, 1, call));
  const rate = async (name, count, call) => (figures[`${name}, a second`] = 1000 / (await msEach(count, 1000, call)));
  const scattered = (n) => `${Math.imul(n, 2654435761) >>> 0}`;

  async function round(size) {
    await latency(`${size}: one append`, 1000, (n) => store.append(size, 'long', n, [RECORD]));
    await latency(`${size}: one read`, 1000, () => store.read(size, 'long', -1));
    await latency(`${size}: read of 1,000 records`, 50, () => store.read(size, 'long', 0));
    await rate(`${size}: appends`, 20_000, (n) => store.append(size, scattered(n), 0, [RECORD]));
    await rate(`${size}: reads`, 20_000, (n) => store.read(size, scattered(n), -1));
    await rate(`${size}: turns`, 10_000, (n) => agent.run('hello', { session: `${size} ${n % 5000}` }));
  }

  await msEach(2000, 1000, (n) => agent.run('hello', { session: `warm ${n}` }));
  await round('empty');
  await msEach(200_000, 1000, (n) => store.append('bulk', scattered(n), 0, Array(5).fill(RECORD)));
  await round('full');
  const large = text(8 * 2 ** 20);
  await latency('append of 8 MiB', 5, (n) => store.append('large', 's', n, [large]));
  await latency('read of 8 MiB', 5, (n) => store.read('large', 's', n, 1));
  await runtime.close();
  return figures;
}

const mock = await startMock({ script: ['hello'], record: false });
try {
  const sqlite = await measure({ workspace: Workspace.dir(folder) }, mock.baseUrl);
  const inPostgres = await measure({ modules: [postgres({ url: url.href, schema })] }, mock.baseUrl);
  const rounded = (figure) => Number(figure.toPrecision(2));
  const row = (name) => [name, { SQLite: rounded(sqlite[name]), Postgres: rounded(inPostgres[name]) }];
  console.table(Object.fromEntries(Object.keys(sqlite).map(row)));

  url.searchParams.set('schema', `${schema}_copy`);
  for (const name of ['copy', 'copy again']) {
    console.time(name);
    execFileSync(process.execPath, ['dist/cli.js', 'copy', folder, '--store', url.href], { stdio: 'inherit' });
    console.timeEnd(name);
  }
} finally {
  await mock.close();
  rmSync(folder, { recursive: true });
  const client = new pg.Client(url.href);
  await client.connect();
  await client.query(`DROP SCHEMA IF EXISTS ${schema}, ${schema}_copy CASCADE`);
  await client.end();
}
