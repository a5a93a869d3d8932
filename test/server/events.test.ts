import { once } from 'node:events';
import { get } from 'node:http';
import { expect, test } from 'vitest';
import { collect, failure } from '../support/fleet.js';
import { eventsOf, startServer, take } from '../support/server.js';

test('events come in sequence, through their filters, with failures as data', async () => {
  const { runtime, send } = await startServer({
    script: ({ lastUserText }) => (lastUserText === 'fail' ? { status: 400 } : 'ok'),
  });
  const [all, some] = await Promise.all(
    ['', '?types=turn-ended&agent=b,c'].map(async (query) => eventsOf((await send(`/events${query}`)).body)),
  );
  await runtime.agent({ id: 'a' }).run('Hi');
  await failure(runtime.agent({ id: 'b' }).run('fail'));

  const events = await take(all, 6);
  expect(events.map(({ event }) => event)).toEqual(
    Array(2).fill(['agent-created', 'turn-started', 'turn-ended']).flat(),
  );
  expect(events.map(({ id }) => id - events[0].id)).toEqual([0, 1, 2, 3, 4, 5]);
  expect(events[2].data).toMatchObject({ seq: Number(events[2].id), status: 'ok', outcome: { reply: 'ok' } });
  expect(events[5].data.error).toMatchObject({ code: 'PROVIDER_ERROR', status: 400, message: expect.any(String) });
  expect(await take(some, 1)).toEqual([events[5]]);
  expect(await (await send('/events?types=turn-end')).text()).toContain(`Did you mean 'turn-ended'?`);
  expect((await send('/events?agnt=a')).status).toBe(400);
});

test('a reader that reconnects gets what it missed, or is told of the gap', async () => {
  const { runtime, send } = await startServer();
  const first = eventsOf((await send('/events')).body);
  runtime.agent({ id: 'a' });
  const [{ id }] = await take(first, 1);
  await first.return();
  runtime.agent({ id: 'b' });

  const from = async (lastId) => eventsOf((await send('/events', { headers: { 'last-event-id': lastId } })).body);
  expect((await take(await from(id), 1))[0].data.agentId).toBe('b');
  expect((await take(await from('17'), 2)).map(({ event }) => event)).toEqual(['gap', 'agent-created']);
});

test('a reader that falls too far behind is told and dropped, and the others lose nothing', async () => {
  const { runtime, url, token, send } = await startServer({
    script: ['x'.repeat(500_000)],
    server: { maxBacklogBytes: 2 ** 21 },
  });
  const [stalled] = await once(
    get(`${url}/events?types=turn-ended`, { headers: { authorization: `Bearer ${token}` } }),
    'response',
  );
  const healthy = eventsOf((await send('/events?types=turn-ended')).body);
  const agent = runtime.agent({ id: 'a' });
  const turns = 60;
  for (let turn = 0; turn < turns; turn++) {
    const [, [{ event }]] = await Promise.all([agent.run('Hi', { session: false }), take(healthy, 1)]);
    expect(event).toBe('turn-ended');
  }
  const read = await collect(eventsOf(stalled));
  expect(read.length).toBeLessThan(turns);
  expect(read.at(-1)).toMatchObject({ event: 'dropped', data: { firstMissed: read.at(-2).data.seq + 2 } });
});

test('/metrics counts turns, failures, tokens and time', async () => {
  const { runtime, send } = await startServer({
    script: [{ text: 'ok', usage: { inputTokens: 7, outputTokens: 3 } }, { status: 400 }],
  });
  const agent = runtime.agent({ id: 'a' });
  await agent.run('Hi');
  await failure(agent.run('Hi'));
  await send('/metrics');
  const response = await send('/metrics');
  expect(response.headers.get('content-type')).toContain('version=0.0.4');
  expect((await response.text()).split('\n')).toEqual(
    expect.arrayContaining([
      '# TYPE rookery_completed_turns_total counter',
      'rookery_agents 1',
      'rookery_completed_turns_total 1',
      'rookery_output_tokens_total 3',
      'rookery_turn_errors_total{code="PROVIDER_ERROR"} 1',
      'rookery_turn_duration_seconds_count 2',
    ]),
  );
});
