import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Workspace } from 'rookery';
import { startMock } from 'rookery/testing';
import { describe, expect, test } from 'vitest';
import { calling, failure, gate, holding, simpleTool, startFleet } from '../support/fleet.js';
import { runScript, tempFolder } from '../support/process.js';

describe('removal', () => {
  test('fails running and waiting turns, and reserves the id until it is done', async () => {
    const { runtime, mock } = await startFleet({ script: holding(gate()) });
    const agent = runtime.agent({ id: 'a', concurrency: 1 });
    const mail = [agent.run('hold', { session: 's' }), agent.run('waiting'), agent.sessions.delete('s')].map(failure);
    await mock.waitForRequests(1);
    const removal = runtime.removeAgent('a');

    expect(runtime.getAgent('a')).toBeUndefined();
    expect(() => runtime.agent({ id: 'a' })).toThrow(/still being removed/);
    for (const error of await Promise.all(mail)) expect(error.code).toBe('AGENT_REMOVED');
    expect(await removal).toBe(true);
    expect(await runtime.removeAgent('a')).toBe(false);
    expect(await runtime.agent({ id: 'a' }).sessions.messages('s')).toHaveLength(2);
    expect(mock.requests).toHaveLength(1);
  });

  test('an old handle never reaches a new agent with its id', async () => {
    const { runtime, mock } = await startFleet();
    const old = runtime.agent({ id: 'a' });
    const { sessions } = old;
    await old[Symbol.asyncDispose]();
    const fresh = runtime.agent({ id: 'a' });
    await fresh.run('mine', { session: 's' });

    const uses = [
      () => old.run('hi'),
      () => old.turn('hi'),
      () => old.tell('hi'),
      () => old.update({ systemPrompt: 'x' }),
      () => sessions.list(),
      () => sessions.messages('s'),
      () => sessions.append('s', { role: 'user', content: 'x' }),
      () => sessions.delete('s'),
    ];
    for (const use of uses) expect((await failure(use)).code).toBe('AGENT_REMOVED');
    await old[Symbol.asyncDispose]();
    expect(runtime.getAgent('a')).toBe(fresh);
    expect(mock.requests).toHaveLength(1);
  });

  test('signals a host tool, drops its late result, and a purge leaves nothing of that turn', async () => {
    const [started, late] = [gate(), gate()];
    const slow = simpleTool('slow', (_, { signal }) => started.open(signal) ?? late.passed);
    const { runtime, mock } = await startFleet({ script: calling({ name: 'slow' }) });
    const turn = runtime.agent({ id: 'a', tools: [slow] }).run('go', { session: 's' });
    const signal = await started.passed;
    await runtime.removeAgent('a', { purge: true });
    const fresh = runtime.agent({ id: 'a' });
    late.open('too late');
    await runtime.idle();

    expect(signal.reason.code).toBe('AGENT_REMOVED');
    expect((await failure(turn)).code).toBe('AGENT_REMOVED');
    expect(await fresh.sessions.list()).toEqual([]);
    expect(mock.requests).toHaveLength(1);
  });

  test('a purge erases the home folder and the cached history, and never an actionDir', async () => {
    const root = tempFolder();
    const { runtime, mock } = await startFleet({ workspace: Workspace.dir(join(root, 'workspace')), workers: 1 });
    const agent = runtime.agent({ id: 'a', actionDir: join(root, 'work') });
    const lodger = runtime.agent({ id: 'lodger', actionDir: join(agent.homeDir, 'rented') });
    const files = [agent.actionDir, lodger.actionDir, agent.homeDir].map((folder) => {
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, 'file'), 'text');
      return join(folder, 'file');
    });
    for (const text of ['one', 'two']) await agent.run(text, { session: 's' });
    await lodger.run('mine', { session: 's' });
    await runtime.removeAgent('a', { purge: true });

    expect(files.map(existsSync)).toEqual([true, true, false]);
    expect(readFileSync(files[0], 'utf8')).toBe('text');
    expect(await lodger.sessions.messages('s')).toHaveLength(2);
    await runtime.agent({ id: 'a' }).run('anew', { session: 's' });
    expect(mock.requests.at(-1).body.messages).toEqual([{ role: 'user', content: 'anew' }]);
  });

  test('a purge after a restart still spares an actionDir in the home folder', async () => {
    const workspace = Workspace.dir(tempFolder());
    const before = await startFleet({ workspace });
    const agent = before.runtime.agent({ id: 'a' });
    agent.update({ actionDir: join(agent.homeDir, 'project') });
    mkdirSync(agent.actionDir, { recursive: true });
    await before.runtime.close();

    await (await startFleet({ workspace })).runtime.removeAgent('a', { purge: true });
    expect(existsSync(agent.actionDir)).toBe(true);
  });

  test('is announced before the id is used again, and outdates a load that is under way', async () => {
    let exists = true;
    const slow = gate();
    const resolveAgent = async (id) => {
      const options = exists ? {} : undefined;
      if (id === 'slow') await slow.passed;
      return options;
    };
    const { runtime } = await startFleet({ resolveAgent });
    const heard = [];
    runtime.events.on('agent-created', () => heard.push('created')).on('agent-removed', () => heard.push('removed'));
    await runtime.loadAgent('a');
    await Promise.all([runtime.removeAgent('a'), runtime.loadAgent('a')]);
    expect(heard).toEqual(['created', 'removed', 'created']);

    const loading = failure(runtime.loadAgent('slow'));
    exists = false;
    await runtime.removeAgent('slow', { purge: true });
    slow.open();
    expect((await loading).code).toBe('AGENT_NOT_FOUND');
  });

  test('an agent that is not registered can be purged', async () => {
    const { runtime } = await startFleet();
    await runtime.agent({ id: 'a' }).run('hi');
    await Promise.all([runtime.removeAgent('a'), runtime.removeAgent('a', { purge: true })]);
    expect(await runtime.agent({ id: 'a' }).sessions.list()).toEqual([]);
  });
});

describe('close', () => {
  test('refuses new mail, and drains what was accepted', async () => {
    const held = gate();
    const { runtime } = await startFleet({ script: holding(held), maxActiveTurns: 1 });
    const agent = runtime.agent({ id: 'a' });
    const accepted = [agent.run('hold'), agent.run('waiting')];
    const closing = runtime.close();

    expect((await failure(agent.run('late'))).code).toBe('RUNTIME_CLOSED');
    expect((await failure(() => runtime.agent({ id: 'b' }))).code).toBe('RUNTIME_CLOSED');
    held.open();
    await Promise.all([closing, runtime.close()]);
    expect((await Promise.all(accepted)).map(({ reply }) => reply)).toEqual(['re: hold', 're: waiting']);
    expect((await failure(agent.sessions.list())).code).toBe('RUNTIME_CLOSED');
  });

  test('cancels what is left at its deadline, and stores the interruption', async () => {
    const workspace = Workspace.dir(tempFolder());
    const { runtime, mock } = await startFleet({ script: holding(gate()), maxActiveTurns: 1, workspace });
    const agent = runtime.agent({ id: 'a' });
    const turns = [agent.run('hold', { session: 's' }), agent.run('waiting')];
    await mock.waitForRequests(1);
    await runtime.close({ drainMs: 10 });

    for (const turn of turns) expect((await failure(turn)).code).toBe('RUNTIME_CLOSED');
    const next = await startFleet({ workspace });
    expect(await next.runtime.agent({ id: 'a' }).sessions.messages('s')).toEqual([
      { role: 'user', content: 'hold' },
      { role: 'assistant', content: expect.stringContaining('RUNTIME_CLOSED') },
    ]);
  });
});

describe('the host process', () => {
  const start = (baseUrl) => `
    import { Provider, Runtime } from 'rookery';
    const runtime = await Runtime.start({ provider: Provider.openaiCompatible({ baseUrl: '${baseUrl}', model: 'm' }) });
    const agent = runtime.agent({ id: 'a' });`;

  test('stays alive for a pending turn, and exits without close once idle', async () => {
    await using mock = await startMock({ script: ['late reply'], latencyMs: 200 });
    const { status, stdout } = await runScript(`${start(mock.baseUrl)}
      agent.tell('hi', { timeoutMs: 600_000 });
      runtime.events.on('turn-ended', ({ outcome }) => console.log(outcome.reply));`);
    expect({ status, stdout }).toEqual({ status: 0, stdout: 'late reply\n' });
  });

  test('survives failures that nobody awaits, and hears of told mail that failed', async () => {
    await using mock = await startMock({ script: [{ status: 400 }] });
    const { status, stderr } = await runScript(`${start(mock.baseUrl)}
      agent.run('a'); agent.turn('b'); agent.run(''); agent.tell('c'); agent.tell('d');`);
    expect(status).toBe(0);
    expect(stderr.match(/tell\(\) failed with PROVIDER_ERROR/g)).toHaveLength(1);
  });

  test('loads no model SDK, transport or SQLite on its own thread', async () => {
    await using mock = await startMock();
    const { stdout } = await runScript(`${start(mock.baseUrl)}
      await agent.run('hi');
      const session = new (await import('node:inspector')).Session();
      session.connect();
      session.on('Debugger.scriptParsed', ({ params }) => console.log(params.url));
      session.post('Debugger.enable');`);
    expect(stdout).toContain('node_modules/piscina/');
    expect(stdout).not.toMatch(/node_modules\/(undici|better-sqlite3)\/|dist\/(workers\/|cli\.js)/);
  });
});
