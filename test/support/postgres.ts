import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import pg from 'pg';
import { postgresStore } from 'rookery/postgres';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { startPostgres } from './servers.js';

/** One server for a test file. `open` gives a store in a new schema, unless it is given one. */
export function sharedPostgres(options?) {
  let schemas = 0;
  const shared = {
    server: undefined as Awaited<ReturnType<typeof startPostgres>>,
    newSchema: () => `test_${++schemas}`,
    async open(settings = {}) {
      const store = await postgresStore({ url: shared.server.url, schema: shared.newSchema(), ...settings });
      onTestFinished(() => store.close());
      return store;
    },
    async sql(text) {
      const client = new pg.Client(shared.server.url);
      await client.connect();
      return client
        .query(text)
        .then(({ rows }) => rows)
        .finally(() => client.end());
    },
  };
  beforeAll(async () => {
    shared.server = await startPostgres(options);
  });
  afterAll(() => shared.server?.stop());
  return shared;
}

/**
 * Stands between a store and its server, and counts the batches that pass. `cutNext('answer')` lets the next batch of
 * writes commit and breaks the connection in place of its answer. `cutNext('request')` breaks it first, and resolves to
 * a function that delivers the batch late.
 */
export async function startRelay({ url, port }) {
  let cut: { what: string; resolve(value?: unknown): void } | undefined;
  const relay = {
    url: '',
    batches: { write: 0, read: 0 },
    cutNext: (what) => new Promise((resolve) => (cut = { what, resolve })),
  };
  const sockets = [];
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ port, host: '127.0.0.1', noDelay: true });
    for (const socket of [client, server]) sockets.push(socket.on('error', () => {}));
    server.pipe(client);
    client.on('data', (bytes) => {
      const kind = /(write|read)_batch\(\$1/.exec(bytes.toString('latin1'))?.[1];
      if (kind) relay.batches[kind]++;
      if (kind !== 'write' || !cut) return void server.write(bytes);
      const { what, resolve } = cut;
      cut = undefined;
      server.unpipe(client);
      const deliver = () => {
        server.write(bytes);
        return once(server.resume(), 'data');
      };
      if (what === 'answer') return void deliver().then(() => resolve(client.destroy()));
      client.destroy();
      resolve(deliver);
    });
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  onTestFinished(() => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  });
  relay.url = url.replace(`:${port}/`, `:${listener.address().port}/`);
  return relay;
}
