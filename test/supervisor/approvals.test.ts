import { Access } from 'rookery';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { calling, collect, failure, gate, simpleTool, startFleet } from '../support/fleet.js';

const payOf = ({ lastUserText, toolResults }) =>
  toolResults.length > 0
    ? toolResults.join(' | ')
    : { toolCalls: [{ name: 'pay', input: { amount: Number(lastUserText) } }] };

async function supervised({ runtime: runtimeOptions = {}, tool = {}, ...options } = {}) {
  const execute = vi.fn(({ amount }) => `paid ${amount}`);
  const tools = [simpleTool('pay', execute, { effect: 'write', input: z.object({ amount: z.number() }), ...tool })];
  const { runtime } = await startFleet({ script: payOf, ...runtimeOptions });
  const settings = { id: 'a', access: Access.supervised(), tools, ...options };
  const requested = () => new Promise((resolve) => runtime.events.once('approval-requested', resolve));
  return { runtime, settings, agent: runtime.agent(settings), execute, requested };
}

describe('a write call on supervised access', () => {
  test.each([
    [64, /^paid/],
    [65, /nested over 64 deep/],
    [100_000, /nested over 256 levels deep/],
  ])('with input %d levels deep is put to a person only if one could review it', async (levels, reply) => {
    const input = `{"amount":${'['.repeat(levels - 1)}${']'.repeat(levels - 1)}}`;
    const script = ({ toolResults }) => toolResults[0] ?? { toolCalls: [{ name: 'pay', arguments: input }] };
    const tool = { input: { type: 'object' } };
    const { agent } = await supervised({ runtime: { script }, tool, onApproval: () => 'approve' });
    expect((await agent.run('go')).reply).toMatch(reply);
  });

  test('waits, holding no slot, for one decision that is bound to its arguments', async () => {
    const { runtime, agent, execute, requested } = await supervised({ runtime: { maxActiveTurns: 1 } });
    const turn = agent.turn('5', { session: 's' });
    await requested();
    const [approval] = agent.approvals.pending();
    expect(approval).toMatchObject({ tool: 'pay', input: { amount: 5 }, sessionId: 's', turnId: turn.id });
    expect(approval.expiresAt - Date.now()).toBeGreaterThan(500_000);
    expect(runtime.stats()).toMatchObject({ activeTurns: 0, parkedTurns: 1 });
    expect((await runtime.agent({ id: 'other' }).run('1')).reply).toMatch(/no tool named/);
    expect(execute).not.toHaveBeenCalled();

    approval.input.amount = 5000;
    expect((await failure(runtime.getAgent('other').approvals.decide(approval.id, 'approve'))).code).toBe(
      'APPROVAL_NOT_FOUND',
    );
    expect((await failure(agent.approvals.decide(approval.id, 'yes'))).code).toBe('INVALID_OPTION');
    await agent.approvals.decide(approval.id, 'approve');
    expect((await collect(turn)).map(({ type }) => type)).toEqual([
      'tool-call',
      'approval',
      'tool-result',
      'text',
      'done',
    ]);
    expect((await turn.outcome).reply).toBe('paid 5');
    expect((await failure(agent.approvals.decide(approval.id, 'approve'))).code).toBe('APPROVAL_NOT_FOUND');

    agent.run('5');
    expect((await requested()).id).not.toBe(approval.id);
  });

  test('resumes ahead of new turns', async () => {
    const [blocked, order] = [gate(), []];
    const script = async (request) => {
      order.push(`${request.lastUserText}${request.toolResults.length ? ' again' : ''}`);
      return request.lastUserText === '5' ? payOf(request) : blocked.passed;
    };
    const { runtime, agent, requested } = await supervised({ runtime: { maxActiveTurns: 1, script } });
    agent.tell('5');
    const { id } = await requested();
    for (const text of ['running', 'queued']) agent.tell(text);
    await agent.approvals.decide(id, 'approve');
    blocked.open('done');
    await runtime.idle();
    expect(order).toEqual(['5', 'running', '5 again', 'queued']);
  });

  test.each([
    ['by the host', { onApproval: () => 'deny' }, 'host'],
    ['by a callback that throws', { onApproval: () => Promise.reject(new Error('oops')) }, 'host'],
    ['by a callback that gives no real decision', { onApproval: () => true }, 'host'],
    ['by time', { access: Access.supervised({ approvalTimeoutMs: 20 }), onApproval: () => undefined }, 'timeout'],
  ])('is denied %s, and the model is told', async (_, options, by) => {
    vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const { agent, execute } = await supervised(options);
    expect((await agent.run('5')).reply).toMatch(/denied/);
    expect(execute).not.toHaveBeenCalled();
    expect(await agent.approvals.audit()).toMatchObject([{ type: 'decision', decision: 'deny', by }]);
    vi.restoreAllMocks();
  });

  test('with bad arguments bothers nobody', async () => {
    const onApproval = vi.fn();
    const { agent } = await supervised({ onApproval });
    expect((await agent.run('not a number')).reply).toMatch(/invalid/);
    expect(onApproval).not.toHaveBeenCalled();
  });

  test("does not spend the tool's own deadline on the wait", async () => {
    const onApproval = () => new Promise((resolve) => setTimeout(resolve, 1200, 'approve'));
    const { agent } = await supervised({ onApproval, tool: { timeoutMs: 1000 } });
    expect((await agent.run('5')).reply).toBe('paid 5');
  });
});

test("'always' covers that tool for that agent instance, calls that wait included", async () => {
  const { runtime, agent, settings, requested } = await supervised();
  const turns = ['1', '2'].map((amount) => agent.run(amount));
  await expect.poll(() => agent.approvals.pending()).toHaveLength(2);
  await agent.approvals.decide(agent.approvals.pending()[0].id, 'always');
  expect((await Promise.all([...turns, agent.run('3')])).map(({ reply }) => reply)).toEqual([
    'paid 1',
    'paid 2',
    'paid 3',
  ]);

  await runtime.removeAgent('a');
  runtime.agent(settings).run('4');
  expect((await requested()).input).toEqual({ amount: 4 });
});

test("'always' does not cover another tool of the same name", async () => {
  const onApproval = vi.fn().mockReturnValueOnce('always').mockReturnValue('deny');
  const { agent } = await supervised({ onApproval });
  await agent.run('1');
  agent.update({ systemPrompt: 'Changed.' });
  expect((await agent.run('2')).reply).toBe('paid 2');
  agent.update({ tools: [simpleTool('pay', () => 'paid twice over', { effect: 'write' })] });
  expect((await agent.run('3')).reply).toMatch(/denied/);
});

test('a host tool can decide by its input, on any tier', async () => {
  const onApproval = vi.fn(() => 'deny');
  const { agent } = await supervised({ onApproval, tool: { needsApproval: ({ amount }) => amount > 100 } });
  for (const access of [Access.supervised(), Access.full()]) {
    agent.update({ access });
    expect((await agent.run('100')).reply).toBe('paid 100');
    expect((await agent.run('101')).reply).toMatch(/denied/);
  }
  expect(onApproval).toHaveBeenCalledTimes(2);
});

describe('what is parked', () => {
  test('is denied by removal, and no old handle or callback reaches the replacement', async () => {
    const late = gate();
    const { runtime, agent, settings, execute, requested } = await supervised({ onApproval: () => late.passed });
    const turn = agent.run('5');
    await requested();
    const decided = new Promise((resolve) => runtime.events.once('approval-decided', resolve));
    await runtime.removeAgent('a', { purge: true });
    expect((await failure(turn)).code).toBe('AGENT_REMOVED');
    expect(await decided).toMatchObject({ decision: 'deny' });

    const fresh = runtime.agent({ ...settings, onApproval: undefined });
    fresh.run('5');
    const { id } = await requested();
    late.open('always');
    expect(agent.approvals.pending()).toEqual([]);
    expect((await failure(agent.approvals.decide(id, 'approve'))).code).toBe('AGENT_REMOVED');
    expect(await fresh.approvals.audit()).toEqual([]);
    expect(fresh.approvals.pending()).toHaveLength(1);
    expect(execute).not.toHaveBeenCalled();
  });

  test('is denied by close, so that the turn drains', async () => {
    const { runtime, agent, requested } = await supervised();
    const turn = agent.run('5');
    await requested();
    await runtime.close();
    expect((await turn).reply).toMatch(/denied because the runtime is closing/);
  });

  test('goes when its turn is cancelled', async () => {
    const { runtime, agent, requested } = await supervised();
    const turn = agent.turn('5');
    await requested();
    turn.cancel();
    expect(agent.approvals.pending()).toEqual([]);
    expect((await failure(turn.outcome)).code).toBe('CANCELLED');
    expect(runtime.stats()).toMatchObject({ activeTurns: 0, parkedTurns: 0 });
  });
});

test('decisions and write calls are audited, each before the call runs', async () => {
  const { runtime } = await startFleet({ script: calling({ name: 'save', input: { n: 1 } }, { name: 'look' }) });
  const save = simpleTool('save', async () => (await agent.approvals.audit()).length, { effect: 'write' });
  const agent = runtime.agent({
    id: 'a',
    access: Access.supervised(),
    onApproval: () => 'approve',
    tools: [save, simpleTool('look', () => 'seen')],
  });

  expect((await agent.run('go', { session: 's' })).reply).toBe('2 | seen');
  await agent.run('go', { session: false });
  const entries = await agent.approvals.audit();
  expect(entries.slice(0, 2)).toMatchObject([
    { type: 'decision', decision: 'approve', by: 'host', tool: 'save', arguments: '{"n":1}', sessionId: 's' },
    { type: 'write', tool: 'save', toolCallId: entries[0].toolCallId },
  ]);
  expect(entries.slice(2).map((entry) => 'arguments' in entry)).toEqual([false, false]);
  expect(await agent.approvals.audit({ after: entries[0].id, limit: 1 })).toEqual([entries[1]]);
});
