import { Workspace } from 'rookery';
import { MemoryStore } from 'rookery/testing';
import { expect, test } from 'vitest';
import { startServer } from '../support/server.js';

const said = (content) => ({ role: 'user', content });

test('session.list pages through all sessions, from the one that changed last', async () => {
  const store = new MemoryStore();
  const listSessions = store.listSessions.bind(store);
  const timeOf = (id) => (Number(id) * 7919) % 101;
  store.listSessions = async (...page) => (await listSessions(...page)).map((s) => ({ ...s, updatedAt: timeOf(s.id) }));
  const { runtime, rpc } = await startServer({ workspace: Workspace.stateless(store) });
  const ids = Array.from({ length: 2000 }, (_, n) => `${1000 + n}`);
  const { sessions } = runtime.agent({ id: 'many' });
  for (const id of ids) await sessions.append(id, said(id));

  const listed = [];
  let after: string | undefined;
  do {
    const page = await rpc('session.list', { agent: 'many', order: 'recent', limit: 700, after });
    listed.push(...page.sessions.map(({ id }) => id));
    after = page.next;
  } while (after);
  expect(listed).toEqual(ids.toSorted((a, b) => timeOf(b) - timeOf(a)));
});

test('session.messages says whether it left any out', async () => {
  const { runtime, rpc } = await startServer();
  const messages = ['one', 'two'].map(said);
  await runtime.agent({ id: 'few' }).sessions.append('s', messages);
  const read = (last?) => rpc('session.messages', { agent: 'few', session: 's', last });
  expect(await read(1)).toEqual({ messages: [said('two')], hasEarlier: true });
  expect(await read(2)).toEqual({ messages, hasEarlier: false });
  expect(await read()).toEqual({ messages, hasEarlier: false });
});
