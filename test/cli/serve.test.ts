import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startMock } from 'rookery/testing';
import { expect, onTestFinished, test } from 'vitest';
import { collect, failure, gate, holding } from '../support/fleet.js';
import { runNode, tempFolder } from '../support/process.js';
import { clientOf, eventsOf, startServeCommand } from '../support/server.js';

const rookery = (args, options?) => runNode(['dist/cli.js', ...args], options);

async function startServing(held, ...more) {
  const mock = await startMock({ script: holding(held) });
  onTestFinished(() => mock.close());
  const workspace = tempFolder();
  const served = await startServeCommand([
    '--base-url',
    mock.baseUrl,
    '--model',
    'm',
    '--workspace',
    workspace,
    ...more,
  ]);
  const token = readFileSync(join(workspace, 'token'), 'utf8').trim();
  return { ...served, ...clientOf({ url: served.url, token }), mock, workspace };
}

test('SIGTERM finishes the turns that were accepted, tells readers, and takes no more', async () => {
  const held = gate();
  const { child, ended, output, rpc, send, mock, token, workspace } = await startServing(held);
  expect(statSync(join(workspace, 'token')).mode & 0o777).toBe(0o600);
  const events = collect(eventsOf((await send('/events?types=turn-ended')).body));
  const call = rpc('turn.run', { agent: 'default', message: 'hold' });
  await rpc('turn.start', { agent: 'default', message: 'hold too' });
  await expect.poll(() => mock.requests.length).toBe(2);

  child.kill('SIGTERM');
  await expect.poll(() => output.stderr).toContain('Draining');
  await failure(rpc('stats.get'));
  held.open();
  expect((await call).reply).toBe('re: hold');
  expect((await events).map(({ event, data }) => data.status ?? event)).toEqual(['ok', 'ok', 'closing']);
  expect((await ended).status).toBe(0);
  expect(output.stdout + output.stderr).not.toContain(token);
});

test('a turn that outlasts the drain fails with a code', async () => {
  const { child, ended, rpc, mock } = await startServing(gate(), '--drain-ms', '50');
  const call = failure(rpc('turn.run', { agent: 'default', message: 'hold' }));
  await expect.poll(() => mock.requests.length).toBe(1);
  child.kill('SIGTERM');
  expect([(await call).code, (await ended).status]).toEqual(['RUNTIME_CLOSED', 0]);
});

test(`subcommands reach a workspace's server by themselves, or any server by its URL and token`, async () => {
  const { url, token, workspace, rpc } = await startServing(gate());
  expect((await rookery(['agent', 'create', 'a', '--system-prompt', 'Hi.', '--workspace', workspace])).status).toBe(0);
  expect((await rpc('agent.get', { id: 'a' })).systemPrompt).toBe('Hi.');

  const env = { ROOKERY_URL: url, ROOKERY_TOKEN: token };
  const [ran, called, missing, refused, untold, down] = await Promise.all([
    rookery(['turn', 'run', '--agent', 'a', '--message', '["\u001b[2J"]'], { env }),
    rookery(['call', 'agent.list', '--params', '-'], { env, input: '{"search": "def"}' }),
    rookery(['agent', 'get', 'nobody', '--json'], { env }),
    rookery(['stats', 'get'], { env: { ...env, ROOKERY_TOKEN: 'wrong' } }),
    rookery(['stats', 'get', '--url', url.replace(/\d+$/, '1'), '--workspace', workspace]),
    rookery(['stats', 'get', '--url', url.replace(/\d+$/, '1')], { env }),
  ]);
  expect(ran.stdout).toBe('re: ["\\u001b[2J"]\n');
  expect(JSON.parse(called.stdout).agents).toMatchObject([{ id: 'default' }]);
  expect([missing.status, JSON.parse(missing.stdout).error.code]).toEqual([1, 'AGENT_NOT_FOUND']);
  for (const { stderr } of [refused, untold]) expect(stderr).toContain('ROOKERY_TOKEN');
  expect([down.status, down.stderr]).toEqual([1, expect.stringContaining('SERVER_UNREACHABLE')]);
});

test('with no server, each call runs in its own process on the same workspace', async () => {
  const folder = tempFolder();
  const config = join(folder, 'rookery.yaml');
  writeFileSync(config, '');
  const here = (...args) => rookery([...args, '--config', config]);
  expect((await here('call', 'agent.create', '--params', '{"id": "a"}')).status).toBe(0);
  expect((await here('turn', 'run', 'a', 'Hi', '--session', 's', '--mock')).status).toBe(0);
  expect((await here('session', 'list', 'a')).stdout).toMatch(/id +createdAt +updatedAt\n +s +20\d\d-/);
  expect(JSON.parse((await here('session', 'messages', 'a', 's', '--json')).stdout).messages).toHaveLength(2);
  expect(readFileSync(join(folder, '.rookery', '.gitignore'), 'utf8')).toBe('*\n');

  for (const [args, cause] of [
    [['turn', 'run', 'a', 'Hi'], '--base-url'],
    [['turn', 'start', 'a', 'Hi'], 'needs a running server'],
    [['agent', 'get'], `'id' is required`],
    [['call', 'agent.lst'], `Did you mean 'agent.list'?`],
    [['call', 'agent.list', '--params', '{'], '--params must be'],
  ]) {
    expect(await here(...args)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining(cause) });
  }
});

test('every published operation is a subcommand, whose help has each parameter', async () => {
  const { methods } = JSON.parse(readFileSync('dist/openrpc.json', 'utf8'));
  expect(methods.length).toBeGreaterThan(20);
  for (const { name, params } of methods) {
    const { stdout } = await rookery([...name.split('.'), '--help']);
    const flags = params.map((param) => `--${param.name.replace(/[A-Z]/g, '-$&').toLowerCase()}`);
    expect(
      flags.filter((flag) => !stdout.includes(flag)),
      name,
    ).toEqual([]);
    expect(stdout).toContain(`rookery ${name.replace('.', ' ')}`);
  }
});

test(`a call to a workspace's server needs none of that server's models or variables`, async () => {
  const config = join(tempFolder(), 'rookery.yaml');
  const variable = (name) => `"$\{${name}}"`;
  const provider = `{ baseUrl: ${variable('MODEL_URL')}, model: m }`;
  writeFileSync(config, `providers: { main: ${provider} }\nserver: { token: abc, port: ${variable('MY_PORT')} }`);
  await using mock = await startMock({ script: ['Served.'] });
  await startServeCommand(['--config', config], { env: { MODEL_URL: mock.baseUrl, MY_PORT: '0' } });
  const run = (...more) => rookery(['turn', 'run', 'default', 'Hi', '--config', config, ...more]);
  expect(await run()).toMatchObject({ status: 0, stdout: 'Served.\n' });
  expect(await run('--mock')).toMatchObject({ status: 2, stderr: expect.stringContaining('its own models') });
  expect(mock.requests.length).toBe(1);
});

test(`once a server has been killed, its agents are still there, and its address is not called`, async () => {
  const { child, ended, rpc, workspace } = await startServing(gate());
  await rpc('agent.create', { id: 'kept' });
  child.kill('SIGKILL');
  await ended;
  expect((await rookery(['agent', 'get', 'kept', '--workspace', workspace])).status).toBe(0);
  expect(existsSync(join(workspace, 'server-url'))).toBe(false);
});

test('a bad --drain-ms is refused at the start, and not at SIGTERM', async () => {
  const refused = await rookery(['serve', '--mock', '--port', '0', '--workspace', tempFolder(), '--drain-ms=-1']);
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining('--drain-ms') });
});
