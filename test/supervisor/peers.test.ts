import { Access } from 'rookery';
import { describe, expect, test, vi } from 'vitest';
import { failure, gate, simpleTool, startFleet } from '../support/fleet.js';

/**
 * The message is the model's script. `ask b: hi` asks b with `hi`, and likewise `tell` and `delegate`; `call x` calls a
 * tool; parts joined by ` & ` are called together. The reply is the results, or else an echo.
 */
function obedient(held = gate()) {
  return async ({ lastUserText, toolResults }) => {
    if (toolResults.length > 0) return `[${toolResults.join(' & ')}]`;
    if (lastUserText === 'hold') await held.passed;
    const toolCalls = lastUserText.split(' & ').flatMap((part) => {
      const [, verb, agent, message] = /^(ask|tell|delegate|call) (\S+?)(?:: (.*))?$/.exec(part) ?? [];
      if (verb === 'call') return [{ name: agent }];
      return verb ? [{ name: verb === 'delegate' ? verb : `${verb}_agent`, input: { agent, message } }] : [];
    });
    return {
      ...(toolCalls.length > 0 ? { toolCalls } : { text: `re: ${lastUserText}` }),
      usage: { inputTokens: 90, outputTokens: 10 },
    };
  };
}

async function team(agents, { held = undefined, ...options } = {}) {
  const fleet = await startFleet({ script: obedient(held), ...options });
  const peers = Object.keys(agents);
  return {
    ...fleet,
    ...Object.fromEntries(peers.map((id) => [id, fleet.runtime.agent({ id, peers, ...agents[id] })])),
  };
}

const offered = ({ body }) => body.tools?.map((tool) => tool.function.name) ?? [];

describe('peers', () => {
  test('an ask goes through the mailbox, in one session for each sender, and holds no slot', async () => {
    const { a, b, c, runtime } = await team({ a: {}, b: {}, c: { concurrency: 1 } }, { maxActiveTurns: 1 });
    const origins = [];
    runtime.events.on('turn-started', ({ origin }) => origins.push(origin));
    expect((await a.run('ask b: ask c: one')).reply).toBe('[[re: one]]');
    await b.run('ask c: two');
    await a.run('ask c: three');

    expect(origins.slice(0, 3)).toEqual(['host', 'agent', 'agent']);
    const asked = async (session) =>
      (await c.sessions.messages(session)).filter(({ role }) => role === 'user').map(({ content }) => content);
    expect([await asked('agent:a'), await asked('agent:b')]).toEqual([['three'], ['one', 'two']]);
  });

  test('a tell returns at once, and idle waits for it', async () => {
    const held = gate();
    const { a, b, runtime } = await team({ a: {}, b: {} }, { held });
    expect((await a.run('tell b: hold')).reply).toBe('[Sent.]');
    held.open();
    await runtime.idle();
    expect(await b.sessions.messages('agent:a')).toHaveLength(2);
  });

  test('an agent may message only its peers, who are loaded on demand', async () => {
    const resolveAgent = (id) => (id === 'lazy' ? {} : undefined);
    const { a, b, mock } = await team({ a: { peers: ['lazy', 'absent'] }, b: { peers: undefined } }, { resolveAgent });
    expect((await a.run('ask b: hi & tell b: hi & ask absent: hi & ask lazy: hi')).reply).toMatch(
      /only its 'peers'.* & .*only its 'peers'.* & .*no agent 'absent'.* & re: hi/,
    );
    expect((await b.run('ask a: hi')).reply).toMatch(/no tool named/);
    expect(offered(mock.requests.at(-1))).toEqual([]);
  });

  test.each([
    ['itself', 'ask a: hi'],
    ['an agent that waits for it', 'ask b: ask c: ask a: hi'],
  ])('asking %s fails at once, as a tool error', async (_, message) => {
    const { a } = await team({ a: {}, b: {}, c: {} });
    expect((await a.run(message)).reply).toMatch(/would close a cycle/);
  });

  test('of two actors that ask each other from separate turns, one is refused and the other answered', async () => {
    const { a, b } = await team({ a: { concurrency: 1 }, b: { concurrency: 1 } });
    const replies = (await Promise.all([a.run('ask b: hi'), b.run('ask a: hi')])).map(({ reply }) => reply).sort();
    expect(replies).toEqual([expect.stringContaining('cycle'), '[re: hi]']);
  });

  test('two agents with room for more turns may ask each other', async () => {
    const { a, b } = await team({ a: {}, b: {} });
    const replies = await Promise.all([a.run('ask b: hi'), b.run('ask a: hi')]);
    expect(replies.map(({ reply }) => reply)).toEqual(['[re: hi]', '[re: hi]']);
  });

  test('a chain ends at the hop limit', async () => {
    const script = ({ toolResults }) =>
      toolResults[0] ?? { toolCalls: [{ name: 'tell_agent', input: { agent: 'a', message: 'again' } }] };
    const { a, runtime } = await team({ a: {} }, { script, maxHops: 3 });
    a.tell('go');
    await runtime.idle();
    expect(runtime.stats().completedTurns).toBe(4);
    expect((await a.sessions.messages('agent:a')).at(-1).content).toMatch(/limit of 3 hops/);
  });

  test("asks and tells are charged to the first turn's budget", async () => {
    const { a, runtime } = await team({ a: {}, b: {}, c: {}, d: {} });
    const codes = [];
    runtime.events.on('turn-ended', ({ error }) => codes.push(error?.code));
    await a.run('tell b: ask c: tell d: hi', { budget: { maxTokens: 450 } }).catch(() => {});
    await runtime.idle();
    const { inputTokens, outputTokens } = runtime.stats().usage;
    expect(codes).toContain('BUDGET_EXCEEDED');
    expect(inputTokens + outputTokens).toBeLessThanOrEqual(450);
  });

  test('cancelling a turn cancels what it asked, and not what it told', async () => {
    const held = gate();
    const { a, runtime, mock } = await team({ a: {}, b: {}, c: {} }, { held });
    const ends = {};
    runtime.events.on('turn-ended', ({ agentId, error }) => Object.assign(ends, { [agentId]: error?.code ?? 'ok' }));
    const turn = a.turn('ask b: hold & tell c: hold');
    await mock.waitForRequests(3);
    turn.cancel();
    await expect.poll(() => ends).toEqual({ a: 'CANCELLED', b: 'CANCELLED' });
    held.open();
    await runtime.idle();
    expect(ends.c).toBe('ok');
  });

  test('a host tool can ask too, without holding its slot', async () => {
    const consult = simpleTool('consult', async (_, { ask }) => (await ask('b', 'hi')).reply);
    const { a } = await team({ a: { tools: [consult] }, b: {} }, { maxActiveTurns: 1 });
    expect((await a.run('call consult')).reply).toBe('[re: hi]');
  });

  test("a host tool's asks end with its call, and one that nobody awaits harms nothing", async () => {
    const kept = [];
    const race = simpleTool('race', async (_, { ask }) => {
      kept.push(ask);
      ask('nobody', 'hi');
      return (await Promise.race([ask('b', 'hi'), ask('c', 'hold')])).reply;
    });
    const { a, runtime } = await team({ a: { tools: [race] }, b: {}, c: {} });
    const ends = {};
    runtime.events.on('turn-ended', ({ agentId, error }) => Object.assign(ends, { [agentId]: error?.code ?? 'ok' }));
    expect((await a.run('call race')).reply).toBe('[re: hi]');
    await expect.poll(() => ends).toEqual({ a: 'ok', b: 'ok', c: 'CANCELLED' });
    expect(runtime.stats()).toMatchObject({ activeTurns: 0, parkedTurns: 0 });

    await runtime.removeAgent('a');
    expect((await failure(kept[0]('b', 'hi'))).code).toBe('CANCELLED');
  });

  test('a turn that was narrowed cannot write through a peer', async () => {
    const execute = vi.fn(() => 'saved');
    const access = Access.full();
    const { a } = await team({
      a: { access },
      b: { access, tools: [simpleTool('save', execute, { effect: 'write' })] },
    });
    expect((await a.run('ask b: call save', { access: Access.readonly() })).reply).toMatch(/no tool named/);
    expect(execute).not.toHaveBeenCalled();
    expect((await a.run('ask b: call save')).reply).toBe('[[saved]]');
  });
});

describe('sub-agents', () => {
  const tools = [
    simpleTool('look', (_, { context }) => context ?? 'seen'),
    simpleTool('save', () => 'saved', { effect: 'write' }),
  ];

  test('run in parallel, with their own prompt, and count in the usage of the turn', async () => {
    const held = gate();
    const subagents = [{ id: 'helper', description: 'Helps.', systemPrompt: 'You help.' }];
    const { a, runtime, mock } = await team(
      { a: { subagents, peers: undefined, concurrency: 1 } },
      { held, maxActiveTurns: 2 },
    );
    const turn = a.run('delegate helper: hold & delegate helper: hold & delegate nobody: hi');
    await mock.waitForRequests(3);
    held.open();
    const { reply, usage } = await turn;

    expect(reply).toMatch(/^\[re: hold & re: hold & .*They are: helper/);
    expect(mock.requests[0].body.messages[0].content).toContain('- helper: Helps.');
    expect(mock.requests[1].body.messages.map(({ content }) => content)).toEqual(['You help.', 'hold']);
    expect(usage).toEqual(runtime.stats().usage);
    expect(await a.sessions.list()).toHaveLength(1);
  });

  test("inherit tools, context and every narrowing, and ask for approval on the parent's desk", async () => {
    const onApproval = vi.fn(() => 'approve');
    const subagents = [{ id: 'same' }, { id: 'reader', access: Access.readonly() }];
    const { a } = await team({ a: { access: Access.supervised(), tools, subagents, onApproval } });
    const replyTo = async (message, options?) => (await a.run(message, options)).reply;

    expect(await replyTo('delegate same: call save', { session: 's' })).toBe('[[saved]]');
    expect(onApproval.mock.calls).toMatchObject([[{ agentId: 'a', tool: 'save', sessionId: 's' }]]);
    expect(await replyTo('delegate reader: call look', { context: 'mine' })).toBe('[[mine]]');
    expect(await replyTo('delegate reader: call save')).toMatch(/no tool named/);
    expect(await replyTo('delegate same: call save', { access: Access.readonly() })).toMatch(/no tool named/);
    expect(await replyTo('delegate same: call look', { disallowTools: ['look'] })).toMatch(/no tool named/);
  });

  test("wait for approval no longer than the parent's turn would", async () => {
    const { a } = await team({ a: { access: Access.full(), tools, subagents: [{ id: 'same' }] } });
    const access = Access.supervised({ approvalTimeoutMs: 20 });
    expect((await a.run('delegate same: call save', { access })).reply).toMatch(/nobody gave approval in time/);
  });

  test("work in the parent's cwd only if they may reach it", async () => {
    const where = simpleTool('where', (_, { cwd }) => cwd);
    const subagents = [{ id: 'same' }, { id: 'less', access: Access.readonly() }];
    const access = Access.readonly().trust('/data');
    const { a } = await team({ a: { actionDir: '/repo', access, tools: [where], subagents } });
    const { reply } = await a.run('delegate same: call where & delegate less: call where', { cwd: '/data/x' });
    expect(reply).toBe('[[/data/x] & [/repo]]');
  });

  test('gain nothing from options that are changed later', async () => {
    const inner = { id: 'inner', allowTools: ['look'] };
    const outer = { id: 'outer', subagents: [inner] };
    const { a } = await team({ a: { access: Access.full(), tools, subagents: [outer] } });
    inner.allowTools.push('save');
    a.update({ systemPrompt: 'Changed.' });
    expect((await a.run('delegate outer: delegate inner: call save')).reply).toMatch(/no tool named/);
    expect((await a.run('delegate outer: delegate inner: call look')).reply).toBe('[[[seen]]]');
  });

  test('end with their parent, and spend its budget', async () => {
    const { a, runtime, mock } = await team({ a: { subagents: [{ id: 'helper' }] } });
    expect((await failure(a.run('delegate helper: hi', { budget: { maxTokens: 290 } }))).code).toBe('BUDGET_EXCEEDED');

    const before = mock.requests.length;
    const turn = a.run('delegate helper: hold');
    await mock.waitForRequests(before + 2);
    await runtime.removeAgent('a');
    expect((await failure(turn)).code).toBe('AGENT_REMOVED');
    await runtime.idle();
    await expect.poll(() => mock.requests.at(-1).aborted).toBe(true);
  });

  test('cannot be given more than their parent, or nest without end', async () => {
    const { runtime } = await startFleet();
    const endless = { id: 'again' };
    endless.subagents = [endless];
    const cases = [
      [{ id: 's', access: Access.full() }, /can only narrow/],
      [{ id: 's', access: Access.readonly().trust('/data') }, /may not read \/data/],
      [{ id: 's', toolGroups: ['web'] }, /asks for 'web'/],
      [{ id: 's', tools }, /effect 'write'/],
      [{ id: 's', actionDir: '/' }, /unknown option 'actionDir'/],
      [endless, /at most 3 deep/],
    ];
    for (const [subagent, message] of cases)
      expect(() => runtime.agent({ id: 'a', subagents: [subagent] })).toThrow(message);
  });
});
