import { once } from 'node:events';
import { createServer } from 'node:http';
import * as fc from 'fast-check';
import { Access, Provider } from 'rookery';
import { fleetOperations } from 'rookery/server';
import { expect, onTestFinished, test } from 'vitest';
import { simpleTool, startFleet } from '../support/fleet.js';
import { between, forAll, madeOf, oneOf, optional, refusalOf } from '../support/fuzz.js';
import { plant, sharedRuntime } from '../tools/files/support.js';

const TIERS = ['readonly', 'supervised', 'full'];
const toolNames = ({ body }) => JSON.stringify(body.tools?.map((tool) => tool.function.name) ?? []);
const NAMES = ['a', 'aa', 'ab', 'ba', 'aab', 'aba', 'abab', 'b_a'];
const writes = (name) => name.startsWith('b');
const tools = NAMES.map((name) => simpleTool(name, () => '', { effect: writes(name) ? 'write' : 'read' }));

const pattern = fc.oneof(
  oneOf(...NAMES),
  fc.tuple(madeOf([...'ab*.'], 2), madeOf([...'ab*_'], 2)).map((ends) => ends.join('*')),
);
const patterns = optional(fc.array(pattern, { maxLength: 3 }));
const fits = (name) => (each) => new RegExp(`^${each.replaceAll('.', '\\.').replaceAll('*', '.*')}$`).test(name);
const passes = (name, { allowTools = ['*'], disallowTools = [] }) =>
  allowTools.some(fits(name)) && !disallowTools.some(fits(name));

test('a turn is offered the tools that both its agent and it allow, and no others', async () => {
  const { runtime } = await startFleet({ script: toolNames, workers: 1, allowMultiple: true });
  const filter = fc.record({ allowTools: patterns, disallowTools: patterns });
  let made = 0;
  await forAll(150, filter, filter, oneOf(...TIERS), async (ofAgent, ofTurn, tier) => {
    const agent = runtime.agent({ id: `a${made++}`, access: Access.full(), tools, ...ofAgent });
    const { reply } = await agent.run('List them.', { ...ofTurn, access: Access[tier](), session: false });
    const allowed = NAMES.filter((name) => passes(name, ofAgent) && passes(name, ofTurn));
    expect(JSON.parse(reply)).toEqual(allowed.filter((name) => tier !== 'readonly' || !writes(name)));
    await runtime.removeAgent(agent.id);
  });
});

test("no series of a caller's changes takes an agent past its template", async () => {
  const clerk = { access: Access.supervised(), tools, disallowTools: ['*ab'], maxSteps: 5 };
  const modules = [fleetOperations({ templates: { clerk } })];
  const { runtime } = await startFleet({ script: toolNames, workers: 1, allowMultiple: true, modules });
  const call = (name, params) =>
    runtime.operations.get(name).call(params, { runtime, signal: new AbortController().signal });
  const change = fc.record(
    { access: oneOf(...TIERS), disallowTools: patterns, maxSteps: between(1, 6) },
    { requiredKeys: [] },
  );
  let made = 0;
  await forAll(50, fc.array(change, { maxLength: 4 }), async (changes) => {
    const id = `a${made++}`;
    await call('agent.create', { id, template: 'clerk' });
    let spec = {};
    for (const each of JSON.parse(JSON.stringify(changes))) {
      const refusal = await refusalOf(() => call('agent.update', { id, ...each }));
      expect(refusal?.code).toBe(each.access === 'full' || each.maxSteps > 5 ? 'INVALID_OPTION' : undefined);
      if (!refusal) spec = { ...spec, ...each };
    }
    const { reply } = await call('turn.run', { agent: id, message: 'List them.' });
    const { access } = await call('agent.get', { id });
    await call('agent.remove', { id });
    expect(access).toBe(spec.access ?? 'supervised');
    const allowed = NAMES.filter((name) => passes(name, clerk) && passes(name, spec));
    expect(JSON.parse(reply)).toEqual(allowed.filter((name) => access !== 'readonly' || !writes(name)));
  });
});

const { agentIn, agentWith } = sharedRuntime();

test('a file can be read if and only if no credential store is on its path, in any letter case', async () => {
  const segment = fc.mixedCase(oneOf('.ssh', '.sshx', 'ssh', '.config', 'gh', '.docker', 'config.json', 'x', 'x', 'x'));
  const STORE = /\/(\.ssh|\.config\/gh|\.docker\/config\.json)\//i;
  const { dir, call } = agentIn();
  await forAll(80, fc.array(segment, { maxLength: 4 }), async (segments) => {
    const path = ['.', ...segments, 'f'].join('/');
    plant(dir, { [path]: 'content' });
    expect((await call('read_file', { path })).output === 'content').toBe(!STORE.test(path));
  });
});

test('a turn that is given grants reads what they cover, unless they are wider than its agent', async () => {
  const folders = ['a', 'a/b', 'a/b/c', 'ab', 'b'];
  const { dir } = agentIn(Object.fromEntries(folders.map((folder) => [`${folder}/f`, 'content'])));
  const accessTo = (granted) => granted.reduce((access, folder) => access.trust(`${dir}/${folder}`), Access.full());
  const covers = (granted) => (folder) => granted.some((each) => `${folder}/`.startsWith(`${each}/`));
  const some = fc.subarray(folders, { minLength: 1, maxLength: 2 });
  await forAll(80, some, some, oneOf(...folders), async (ofAgent, ofTurn, folder) => {
    const { call } = agentWith({ access: accessTo(ofAgent) });
    const read = () => call('read_file', { path: `${dir}/${folder}/f` }, { access: accessTo(ofTurn) });
    if (ofTurn.every(covers(ofAgent))) expect((await read()).output === 'content').toBe(covers(ofTurn)(folder));
    else expect((await refusalOf(read)).code).toBe('INVALID_OPTION');
  });
});

/** Ways to write an IPv4 address, given as a number, in a URL. */
function spellingsOf(address) {
  const bytes = [24, 16, 8, 0].map((shift) => (address >>> shift) & 255);
  const inBase = oneOf(
    String,
    (part) => `0x${part.toString(16)}`,
    (part) => `0${part.toString(8)}`,
  );
  const parts = oneOf(bytes, [address], [bytes[0], address & 0xffffff], [bytes[0], bytes[1], address & 0xffff]);
  return fc.oneof(
    fc.tuple(parts, inBase, oneOf('', '.')).map(([each, write, end]) => each.map(write).join('.') + end),
    fc.constant(`[::ffff:${bytes.join('.')}]`),
  );
}

test('web_fetch makes no connection to loopback, however it is written', async () => {
  let connections = 0;
  const server = createServer((_, response) => response.end('private')).on('connection', () => connections++);
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { refusal } = agentWith({ toolGroups: ['web'] });
  const hosts = fc.oneof({ arbitrary: spellingsOf(0x7f000001), weight: 4 }, fc.mixedCase(fc.constant('localhost')));
  await forAll(50, fc.mixedCase(fc.constant('http')), hosts, async (scheme, host) => {
    const url = `${scheme}://${host}:${server.address().port}/`;
    expect(await refusal('web_fetch', { url })).toContain('Access denied');
  });
  expect(connections).toBe(0);
});

// A provider is plain data until a turn uses it, so these addresses are only judged.
test('a key may go over plain HTTP to a private address, and to no other', async () => {
  const RANGES = [
    [10, 0, 8],
    [127, 0, 8],
    [172, 16, 12],
    [192, 168, 16],
    [169, 254, 16],
    [100, 64, 10],
  ].map(([a, b, bits]) => {
    const first = a * 2 ** 24 + b * 2 ** 16;
    return [first, first + 2 ** (32 - bits)];
  });
  const nearAnEdge = fc.tuple(oneOf(...RANGES.flat()), between(-2, 1)).map(([edge, step]) => edge + step);
  const written = fc
    .oneof(nearAnEdge, between(1, 2 ** 31 - 1))
    .chain((address) => fc.tuple(fc.constant(address), spellingsOf(address)));
  await forAll(500, written, async ([address, host]) => {
    const refusal = await refusalOf(() =>
      Provider.openaiCompatible({ baseUrl: `http://${host}/v1`, model: 'm', apiKey: 'made-up' }),
    );
    if (RANGES.some(([first, end]) => address >= first && address < end)) expect(refusal).toBeUndefined();
    else expect(refusal.message).toContain('plain HTTP');
  });
});
