import { inspect } from 'node:util';
import { McpServer } from 'rookery';
import { expect, test } from 'vitest';
import { failure, startFleet } from '../support/fleet.js';
import { runScript } from '../support/process.js';
import { startWith, stdioFixture, toolsOf } from './support.js';

test('a server is frozen data that shows no secret', () => {
  const denyTools = ['x'];
  const servers = [
    McpServer.stdio({ name: 'a', command: 'x', args: ['--key', 'hush'], env: { A: 'hush' }, denyTools }),
    McpServer.http({ name: 'b', url: 'https://example.test/hush?key=hush', headers: { a: 'hush' } }),
  ];
  denyTools.pop();
  expect(inspect(servers, { showHidden: true, depth: null }) + JSON.stringify(servers)).not.toContain('hush');
  expect(servers).toMatchObject([{ target: 'x', denyTools: ['x'] }, { target: 'https://example.test' }]);
  expect([...servers, servers[0].denyTools].every(Object.isFrozen)).toBe(true);
});

test.each([
  ['stdio', { name: 'a' }, "'command' is required"],
  ['stdio', { name: 'a__b', command: 'x' }, "'name' must be"],
  ['stdio', { name: 'a', command: 'x', env: { A: undefined } }, "'env' must be"],
  ['stdio', { name: 'a', command: 'x', args: ['hush\0'] }, "'args' must be"],
  ['stdio', { name: 'a', command: 'x', denyTool: [] }, "Did you mean 'denyTools'?"],
  ['http', { name: 'a', url: 'ftp://hush' }, "'url' must be"],
  ['http', { name: 'a', url: 'https://me:hush@example.test' }, 'no user or password'],
  ['http', { name: 'a', url: 'https://example.test', headers: { a: 'hush\r\nb: c' } }, "'headers' must be"],
  ['http', { name: 'a', url: 'https://example.test', headers: new Headers({ a: 'hush' }) }, "'headers' must be"],
])('McpServer.%s refuses %j', async (kind, options, message) => {
  const error = await failure(() => McpServer[kind](options));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(message) });
  expect(inspect(error)).not.toContain('hush');
});

test.each([
  ['/mcp', { Authorization: 'hush' }],
  ['/mcp', () => ({})],
  ['/mcp?api_key=hush', undefined],
  ['/hush0123456789abcdefghij/mcp', undefined],
])('credentials go over plain HTTP to a public host only if that is allowed: %s %j', async (path, headers) => {
  const make = (origin, options = {}) => McpServer.http({ name: 'a', url: origin + path, headers, ...options });
  const error = await failure(() => make('http://example.test'));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining('allowInsecureHttp') });
  expect(inspect(error)).not.toContain('hush');
  expect(() => make('http://example.test', { allowInsecureHttp: true })).not.toThrow();
  for (const origin of ['https://example.test', 'http://localhost', 'http://10.0.0.7'])
    expect(() => make(origin)).not.toThrow();
});

test('plain HTTP with no credentials needs no leave', () => {
  expect(McpServer.http({ name: 'a', url: 'http://example.test', headers: { 'x-team': 'b' } }).transport).toBe('http');
});

test('an agent takes only real servers, each with its own name', async () => {
  const { add } = await startWith();
  const { server } = stdioFixture();
  expect(() => add([{ ...server }])).toThrow('made by McpServer.stdio()');
  expect(() => add([server, stdioFixture().server])).toThrow('no two of one name');
});

test('domains switch MCP off', async () => {
  const { server, seen } = stdioFixture();
  const { add } = await startWith();
  expect(await toolsOf(add([server], { domains: [] }))).toEqual([]);
  expect(seen('start')).toEqual([]);
  const { runtime } = await startFleet({ domains: ['skills'], allowMultiple: true });
  expect(() => runtime.agent({ id: 'a', mcp: [server] })).toThrow("it asks for 'mcp'");
});

test('the SDK is not loaded until a turn needs it', async () => {
  const hook = `export function resolve(name, context, next) {
    if (name.startsWith('@modelcontextprotocol')) throw new Error('SDK wanted');
    return next(name, context);
  }`;
  const { stdout } = await runScript(`
    import { register } from 'node:module';
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
    const { McpServer, Provider, Runtime } = await import('rookery');
    const runtime = await Runtime.start({ provider: Provider.custom({ model: 'm', generate: () => ({ text: 'plain' }) }) });
    const agent = runtime.agent({ id: 'a', mcp: [McpServer.stdio({ name: 's', command: 'true' })] });
    console.log((await runtime.agent({ id: 'b' }).run('Hi')).reply);
    await agent.run('Hi').catch((error) => console.log(error.message));
    await runtime.close();
  `);
  expect(stdout).toMatch(/^plain\n.*SDK wanted/);
});
