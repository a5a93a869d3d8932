import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Access } from 'rookery';
import { describe, expect, test, vi } from 'vitest';
import { stdioFixture } from '../mcp/support.js';
import { folderOf, skillFile } from '../skills/support.js';
import { failure, gate, simpleTool, startFleet } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';

/** A message in JSON is a call, which is made whether or not its tool is on offer. Any other gets the tools' names. */
function script({ lastUserText, toolResults, body }) {
  if (toolResults.length > 0) return toolResults[0];
  if (lastUserText.startsWith('{')) return { toolCalls: [JSON.parse(lastUserText)] };
  return JSON.stringify(body.tools?.map((tool) => tool.function.name) ?? []);
}

const offered = async (agent, options?) => JSON.parse((await agent.run('List them.', options)).reply);
const call = async (agent, name, input = {}, options?) =>
  (await agent.run(JSON.stringify({ name, input }), options)).reply;

/** `add` makes an agent with full access, and `addWithTools` one that also has three tools, of which `ran` hears. */
async function start(runtimeOptions = {}) {
  const { runtime } = await startFleet({ script, workers: 1, ...runtimeOptions });
  const ran = vi.fn();
  const toolNamed = (name, effect) => simpleTool(name, () => ran(name) ?? 'done', { effect });
  const tools = [toolNamed('get_user', 'read'), toolNamed('get_order', 'read'), toolNamed('drop_user', 'write')];
  let count = 0;
  const add = (options) => runtime.agent({ id: `a${count++}`, access: Access.full(), ...options });
  return { runtime, ran, add, addWithTools: (options = {}) => add({ tools, ...options }) };
}

test('a tool that is narrowed away is not offered, and does not run if it is called all the same', async () => {
  const { addWithTools, ran } = await start();
  const cases = [
    [{}, {}, ['get_user', 'get_order', 'drop_user']],
    [{ allowTools: [] }, {}, []],
    [{ allowTools: ['get_*'] }, {}, ['get_user', 'get_order']],
    [{ disallowTools: ['*_user'] }, {}, ['get_order']],
    [{ allowTools: ['get_user', 'drop_user'], disallowTools: ['drop_user'] }, {}, ['get_user']],
    [{ sandbox: 'readonly' }, {}, ['get_user', 'get_order']],
    [{ sandbox: 'readonly' }, { access: Access.full() }, ['get_user', 'get_order']],
    [{}, { access: Access.readonly() }, ['get_user', 'get_order']],
    [{}, { disallowTools: ['get_order'] }, ['get_user', 'drop_user']],
    [{ allowTools: ['get_*'] }, { allowTools: ['*_user'] }, ['get_user']],
    [{ disallowTools: ['drop_user'] }, { allowTools: ['drop_user'], disallowTools: [] }, []],
  ];
  for (const [agentOptions, turnOptions, left] of cases) {
    const agent = addWithTools(agentOptions);
    ran.mockClear();
    expect(await offered(agent, turnOptions)).toEqual(left);
    for (const name of ['get_user', 'get_order', 'drop_user']) await call(agent, name, {}, turnOptions);
    expect(ran.mock.calls.flat()).toEqual(left);
  }
});

test('a name that misses a tool by a letter is refused', async () => {
  const { addWithTools } = await start();
  expect(() => addWithTools({ disallowTools: ['Shell'] })).toThrow("Did you mean 'shell'?");
  const error = await failure(() => addWithTools().run('Hi', { disallowTools: ['drop_users'] }));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining("mean 'drop_user'") });
});

test('lists that are changed later give nothing', async () => {
  const { addWithTools } = await start();
  const [disallowTools, allowTools] = [['drop_user'], ['*_user']];
  const agent = addWithTools({ disallowTools });
  const narrowed = offered(agent, { allowTools });
  disallowTools.pop();
  allowTools.push('*');
  agent.update({ systemPrompt: 'Changed.' });
  expect(await narrowed).toEqual(['get_user']);
  expect(await offered(agent)).toEqual(['get_user', 'get_order']);
});

describe("a turn's access", () => {
  test('holds for that turn alone', async () => {
    const { addWithTools } = await start();
    const agent = addWithTools({ onApproval: () => 'deny' });
    const replies = await Promise.all(
      [Access.readonly(), Access.supervised(), undefined].map((access) => call(agent, 'drop_user', {}, { access })),
    );
    expect(replies).toEqual([expect.stringContaining('no tool named'), expect.stringContaining('denied'), 'done']);
  });

  test("cannot be wider than the agent's", async () => {
    const { add } = await start();
    const data = tempFolder();
    const agent = add({ access: Access.supervised().trust(data, 'read') });
    const cases = [
      [{ access: Access.full() }, 'full is wider'],
      [{ access: Access.supervised().trust(data, 'write') }, 'may not write'],
      [{ access: Access.readonly().trust(`${data}-beside`) }, 'may not read'],
      [{ access: Access.readonly().trust(`${data}/..`) }, 'may not read'],
      [{ access: Access.readonly().trust(`${data}/part`), cwd: data }, "'cwd' must lie in"],
    ];
    for (const [options, message] of cases) {
      const error = await failure(() => agent.run('Hi', options));
      expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(message) });
    }
  });

  test("reaches only the grants that it keeps, and so do the turn's sub-agents", async () => {
    const { add } = await start();
    const data = folderOf({ 'kept/a': 'kept text', 'lost/a': 'lost text' });
    const agent = add({ access: Access.full().trust(data, 'write'), subagents: [{ id: 'helper' }] });
    const access = Access.full().trust(join(data, 'kept'), 'read');
    const read = (path) => ({ name: 'read_file', input: { path: join(data, path) } });
    const delegated = (path) => ({ name: 'delegate', input: { agent: 'helper', message: JSON.stringify(read(path)) } });
    for (const through of [read, delegated]) {
      expect((await agent.run(JSON.stringify(through('kept/a')), { access })).reply).toContain('kept text');
      expect((await agent.run(JSON.stringify(through('lost/a')), { access })).reply).toContain('Access denied');
    }
    expect(await call(agent, 'write_file', { path: 'b', content: 'new' }, { access })).toContain('not written');
  });

  test('gains nothing through a symlink', async () => {
    const { add } = await start();
    const [actionDir, data, outside] = [tempFolder(), tempFolder(), folderOf({ a: 'outside text' })];
    const [inOwn, inGrant] = [join(actionDir, 'link'), join(data, 'link')];
    for (const link of [inOwn, inGrant]) symlinkSync(outside, link);
    const cases = [
      [Access.full(), inOwn],
      [Access.full().trust(inOwn), inOwn],
      [Access.full().trust(data), inGrant],
    ];
    for (const [access, link] of cases) {
      const narrowed = { access: Access.readonly().trust(link) };
      const reply = await call(add({ actionDir, access }), 'read_file', { path: join(link, 'a') }, narrowed);
      expect(reply).toContain('Access denied');
    }
    const trusting = add({ actionDir, access: Access.full().trust(inGrant), sandbox: 'readonly' });
    expect(await call(trusting, 'read_file', { path: join(inGrant, 'a') })).toContain('outside text');
  });

  test('does not bring back what an update took while it waited', async () => {
    const [entered, held] = [gate(), gate()];
    const { add } = await start();
    const hold = simpleTool('hold', () => entered.open() ?? held.passed);
    const save = simpleTool('save', () => 'saved', { effect: 'write' });
    const agent = add({ tools: [hold, save], concurrency: 1, onApproval: () => 'deny' });
    const [, waiting] = [call(agent, 'hold'), call(agent, 'save', {}, { access: Access.full() })];
    await entered.passed;
    agent.update({ access: Access.supervised() });
    held.open('done');
    expect(await waiting).toMatch(/denied/);
  });
});

test('toolGroups and the sandbox decide the built-in tools, within the ceiling', async () => {
  const READING = ['read_file', 'list_dir', 'glob', 'grep'];
  const FILES = [...READING, 'write_file', 'edit_file'];
  const actionDir = tempFolder();
  const { add } = await start();
  const capped = await start({ toolGroups: ['files'], allowMultiple: true });
  const cases = [
    [add({}), []],
    [add({ actionDir }), [...FILES, 'shell']],
    [add({ actionDir, toolGroups: ['web'] }), ['web_fetch']],
    [add({ actionDir, sandbox: 'readonly' }), READING],
    [add({ toolGroups: ['files'] }), FILES],
    [capped.add({ actionDir }), FILES],
  ];
  for (const [agent, left] of cases) expect((await offered(agent)).sort()).toEqual([...left].sort());

  for (const options of [{ toolGroups: [] }, { sandbox: 'readonly' }]) {
    const agent = add({ actionDir, ...options });
    expect(await call(agent, 'write_file', { path: 'made', content: 'new' })).toMatch(/no tool named/);
    expect(await call(agent, 'shell', { command: 'touch made' })).toMatch(/no tool named/);
  }
  expect(existsSync(join(actionDir, 'made'))).toBe(false);
});

test('a jail option that is changed later gives nothing', async () => {
  const { add } = await start();
  const jail = { env: { ROLE: 'guest' } };
  const agent = add({ actionDir: tempFolder(), sandbox: 'none', jail });
  jail.env.ROLE = 'admin';
  expect(await call(agent, 'shell', { command: 'echo $ROLE' })).toMatch(/^guest/);
});

test('domains switch subsystems off, for a sub-agent too', async () => {
  const { add } = await start();
  const everything = {
    mcp: [stdioFixture({ allowTools: ['echo'] }).server],
    skillsDir: folderOf({ 'notes/SKILL.md': skillFile('notes') }),
    peers: ['other'],
    subagents: [{ id: 'helper' }],
    tools: [simpleTool('consult', (_, { ask }) => ask('other', 'Hi'))],
    disallowTools: ['tell_agent'],
  };
  const withOnly = (domains) => add({ ...everything, domains });
  expect(await offered(withOnly(undefined))).toEqual(['consult', 's__echo', 'read_skill', 'ask_agent', 'delegate']);
  expect(await offered(withOnly(['mcp']))).toEqual(['consult', 's__echo']);
  expect(await offered(withOnly(['skills']))).toEqual(['consult', 'read_skill']);
  expect(await call(withOnly(['agents']), 'delegate', { agent: 'helper', message: 'List them.' })).toBe('["consult"]');
  expect(await call(withOnly([]), 'consult')).toMatch(/may message only/);
});

test("the runtime's toolGroups and domains are a ceiling", async () => {
  const [toolGroups, domains] = [['files'], ['agents']];
  const { runtime, add } = await start({ toolGroups, domains, resolveAgent: () => ({ toolGroups: ['shell'] }) });
  toolGroups.push('web');
  domains.push('skills');
  const cases = [
    [{ toolGroups: ['files', 'web'] }, 'web'],
    [{ domains: ['skills'] }, 'skills'],
    [{ skillsDir: '.' }, 'skills'],
    [{ includeUserSkills: true }, 'skills'],
    [{ mcp: [stdioFixture().server] }, 'mcp'],
    [{ subagents: [{ id: 's', domains: ['mcp'] }] }, 'mcp'],
  ];
  const agent = add({});
  for (const [options, beyond] of cases) {
    const refusal = { code: 'INVALID_OPTION', message: expect.stringContaining(`asks for '${beyond}'`) };
    expect(await failure(() => add(options))).toMatchObject(refusal);
    expect(await failure(() => agent.update(options))).toMatchObject(refusal);
  }
  expect((await failure(runtime.loadAgent('lazy'))).message).toContain("asks for 'shell'");
});
