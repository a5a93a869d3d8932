import { AsyncLocalStorage } from 'node:async_hooks';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { echo, failure, gate, holding, startFleet } from '../support/fleet.js';
import { runs } from '../support/fuzz.js';

const asked = (mock) => mock.requests.map(({ lastUserText }) => lastUserText);

describe('order', () => {
  test('turns of one session run in order, while other sessions overlap', async () => {
    const held = gate();
    const { runtime, mock } = await startFleet({ script: holding(held) });
    const agent = runtime.agent({ id: 'a' });
    for (const text of ['hold', 'second', 'third']) agent.tell(text, { session: 's' });
    await agent.run('elsewhere');
    expect(asked(mock).sort()).toEqual(['elsewhere', 'hold']);

    held.open();
    await runtime.idle();
    const contents = (await agent.sessions.messages('s')).map(({ content }) => content);
    expect(contents).toEqual(['hold', 're: hold', 'second', 're: second', 'third', 're: third']);
  });

  test('an agent with concurrency 1 takes all its mail in order', async () => {
    const { runtime, mock } = await startFleet();
    const agent = runtime.agent({ id: 'a', concurrency: 1 });
    const texts = ['a1', 'a2', 'b1', 'a3', 'c1', 'b2'];
    for (const text of texts) agent.tell(text, { session: text[0] });
    await runtime.idle();
    expect(asked(mock)).toEqual(texts);
  });

  test('raising concurrency starts mail that was waiting', async () => {
    const { runtime } = await startFleet({ script: holding(gate()) });
    const agent = runtime.agent({ id: 'a', concurrency: 1 });
    agent.run('hold');
    const waiting = agent.run('next');
    agent.update({ concurrency: 2 });
    expect((await waiting).reply).toBe('re: next');
  });

  test('a flood on one agent starves no other', async () => {
    const { runtime, mock } = await startFleet({ maxActiveTurns: 1 });
    const [busy, quiet] = ['busy', 'quiet'].map((id) => runtime.agent({ id }));
    for (let n = 0; n < 50; n++) busy.tell('flood');
    quiet.tell('quiet');
    expect(runtime.stats()).toMatchObject({ activeTurns: 1, queuedTurns: 50 });
    await runtime.idle();

    expect(asked(mock).indexOf('quiet')).toBe(2);
    expect(mock.stats().peakOpen).toBe(1);
  });

  test('any mix of mail and cancellations keeps order and limits, and gives each message one outcome', async () => {
    const { runtime } = await startFleet({ maxActiveTurns: 3 });
    const mail = fc.record({
      agent: fc.nat(2),
      session: fc.nat(2),
      cancel: fc.constantFrom('no', 'no', 'now', 'soon'),
    });
    let round = 0;
    await fc.assert(
      fc.property(fc.array(mail, { maxLength: 30, size: 'max' }), async (plan) => {
        round++;
        const agents = [1, 2, Infinity].map((concurrency, n) => runtime.agent({ id: `r${round}-${n}`, concurrency }));
        const running = new Map();
        const faults = [];
        const ended = [];
        const onStart = (turn) => {
          const others = [...running.values()].filter(({ agentId }) => agentId === turn.agentId);
          if (running.size >= 3) faults.push('over the fleet limit');
          if (others.length >= [1, 2, 3][turn.agentId.at(-1)]) faults.push('over the agent limit');
          if (others.some(({ sessionId }) => sessionId === turn.sessionId)) faults.push('two turns in a session');
          running.set(turn.turnId, turn);
        };
        const onEnd = ({ turnId }) => ended.push(turnId) && running.delete(turnId);
        runtime.events.on('turn-started', onStart).on('turn-ended', onEnd);

        const turns = plan.map(({ agent, session }, n) => agents[agent].turn(`${n}`, { session: `s${session}` }));
        plan.forEach(({ cancel }, n) => {
          if (cancel === 'now') turns[n].cancel();
          if (cancel === 'soon') setTimeout(() => turns[n].cancel(), n % 5);
        });
        await runtime.idle();
        runtime.events.off('turn-started', onStart).off('turn-ended', onEnd);

        expect(faults).toEqual([]);
        expect(ended.sort()).toEqual(turns.map(({ id }) => id).sort());
        for (const [n, { agent, session, cancel }] of plan.entries()) {
          const messages = await agents[agent].sessions.messages(`s${session}`);
          const order = messages.filter(({ role }) => role === 'user').map(({ content }) => Number(content));
          expect(order).toEqual(order.toSorted((a, b) => a - b));
          if (cancel === 'no') expect(order).toContain(n);
        }
      }),
      runs(30),
    );
  });
});

describe('bounds', () => {
  test.each([
    ['mailboxSize', {}, { mailboxSize: 2 }],
    ['mailboxBytes', {}, { mailboxBytes: 10 }],
    ['maxQueuedTurns', { maxQueuedTurns: 2 }, {}],
    ['maxQueuedBytes', { maxQueuedBytes: 10 }, {}],
  ])('mail past %s is refused, and what was accepted is answered', async (option, fleetLimit, agentLimit) => {
    const held = gate();
    const { runtime } = await startFleet({ script: holding(held), ...fleetLimit });
    const agent = runtime.agent({ id: 'a', concurrency: 1, ...agentLimit });
    const accepted = ['hold', 'one.', 'two.'].map((text) => agent.run(text));

    const refusal = { code: 'MAILBOX_FULL', message: expect.stringContaining(option) };
    expect(await failure(agent.run('more'))).toMatchObject(refusal);
    expect(await failure(() => agent.tell('more'))).toMatchObject(refusal);
    held.open();
    expect((await Promise.all(accepted)).map(({ reply }) => reply)).toEqual(['re: hold', 're: one.', 're: two.']);
    expect((await agent.run('more')).reply).toBe('re: more');
  });

  test('timeoutMs includes the wait in the mailbox, and a turn that never started leaves no trace', async () => {
    const { runtime, mock } = await startFleet({ script: holding(gate()), maxActiveTurns: 1 });
    const agent = runtime.agent({ id: 'a' });
    agent.run('hold');
    await mock.waitForRequests(1);

    expect((await failure(agent.run('late', { timeoutMs: 20, session: 's' }))).code).toBe('TIMEOUT');
    expect(asked(mock)).toEqual(['hold']);
    expect(await agent.sessions.messages('s')).toEqual([]);
    expect(runtime.stats().queuedTurns).toBe(0);
  });

  test('one signal cancels many turns, running or waiting, and an aborted one sends nothing', async () => {
    const { runtime, mock } = await startFleet({ script: holding(gate()), maxActiveTurns: 5 });
    const agent = runtime.agent({ id: 'a' });
    const controller = new AbortController();
    const turns = Array.from({ length: 40 }, () => agent.run('hold', { signal: controller.signal }));
    await mock.waitForRequests(5);
    controller.abort('enough');
    turns.push(agent.run('late', { signal: controller.signal }));

    for (const turn of turns) expect(await failure(turn)).toMatchObject({ code: 'CANCELLED', cause: 'enough' });
    expect((await failure(agent.run('late', { signal: controller.signal }))).code).toBe('CANCELLED');
    expect(mock.requests).toHaveLength(5);
  });
});

describe('events', () => {
  test('idle waits for mail that outcomes lead to', async () => {
    const { runtime, mock } = await startFleet({ script: echo });
    const agent = runtime.agent({ id: 'a' });
    runtime.events.once('turn-ended', () => agent.run('second').then(() => agent.tell('third')));
    const { turnId } = agent.tell('first', { origin: 'cron' });
    const ended = [];
    runtime.events.on('turn-ended', (event) => ended.push(event));
    await runtime.idle();

    expect(asked(mock)).toEqual(['first', 'second', 'third']);
    expect(ended[0]).toMatchObject({
      turnId,
      agentId: 'a',
      origin: 'cron',
      status: 'ok',
      outcome: { reply: 're: first' },
    });
  });

  test("a turn's listeners run in the async context of its own caller, and a misspelt event is refused", async () => {
    const storage = new AsyncLocalStorage();
    const { runtime } = await startFleet({ workers: 2, maxActiveTurns: 40 });
    const strangers = [];
    const check = ({ agentId }) => storage.getStore() === agentId || strangers.push(agentId);
    runtime.events.on('turn-started', check).on('turn-ended', check);
    for (let n = 0; n < 100; n++) storage.run(`a${n}`, () => runtime.agent({ id: `a${n}` }).tell('hi'));
    await runtime.idle();
    expect(strangers).toEqual([]);
    expect(() => runtime.events.on('turn-end', check)).toThrow(/no event 'turn-end'/);
  });

  test('a listener that throws or rejects is a warning, and stops nothing', async () => {
    const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const { runtime } = await startFleet();
    const fail = () => {
      throw new Error('oops');
    };
    const later = vi.fn();
    runtime.events
      .on('turn-started', fail)
      .on('turn-ended', async () => fail())
      .on('turn-ended', later);

    expect((await runtime.agent({ id: 'a' }).run('hi', { onProgress: fail })).reply).toBe('re: hi');
    await runtime.idle();
    expect(later).toHaveBeenCalledOnce();
    expect(warnings).toHaveBeenCalledTimes(4);
    warnings.mockRestore();
  });
});
