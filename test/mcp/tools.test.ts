import { Access } from 'rookery';
import { expect, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { listed } from './fixtures/brain.js';
import { call, callAll, startWith, stdioFixture, toolsOf } from './support.js';

const FOUR = { tools: [listed('get_a'), listed('get_b'), listed('put_a', false), { name: 'bare' }] };

test('deny wins over allow, and a tool left out cannot be called', async () => {
  const { server, seen } = stdioFixture({ allowTools: ['get_*', 's__bare'], denyTools: ['*_b'] }, FOUR);
  const { agent } = await startWith(server);
  expect(await toolsOf(agent)).toEqual(['s__get_a', 's__bare']);
  const results = await callAll(agent, [['s__get_b'], ['s__put_a'], ['s__get_a']]);
  expect(results).toEqual([expect.stringMatching(/^Error/), expect.stringMatching(/^Error/), 'ran get_a']);
  expect(seen('tools/call').map(({ name }) => name)).toEqual(['get_a']);
});

test('a tool is write unless the server or the host says otherwise', async () => {
  const { add } = await startWith();
  const readable = (options) => toolsOf(add([stdioFixture(options, FOUR).server], { access: Access.readonly() }));
  expect(await readable({})).toEqual(['s__get_a', 's__get_b']);
  expect(await readable({ readTools: ['bare', 'put_a'], writeTools: ['*_a'] })).toEqual(['s__get_b', 's__bare']);
});

test('a supervised agent asks before a write tool, and not before a read tool', async () => {
  const { server, seen } = stdioFixture({}, FOUR);
  const { add } = await startWith();
  const asked = [];
  const onApproval = ({ tool }) => asked.push(tool) && 'deny';
  await callAll(add([server], { access: Access.supervised(), onApproval }), [['s__get_a'], ['s__put_a']]);
  expect(asked).toEqual(['s__put_a']);
  expect(seen('tools/call').map(({ name }) => name)).toEqual(['get_a']);
});

test('every page is read, once for many turns', async () => {
  const tools = Array.from({ length: 7 }, (_, at) => listed(`t${at}`));
  const { server, seen } = stdioFixture({}, { tools, pageSize: 3 });
  const { agent } = await startWith(server);
  for (let turn = 0; turn < 3; turn++) expect(await toolsOf(agent)).toEqual(tools.map(({ name }) => `s__${name}`));
  expect(seen('tools/list')).toHaveLength(3);
});

test('a list that never ends fails the turn', async () => {
  const { agent } = await startWith(stdioFixture({}, { endless: true }).server);
  expect(await failure(toolsOf(agent))).toMatchObject({
    code: 'MCP_FAILED',
    message: expect.stringContaining('over 1000 pages'),
  });
});

test('odd entries cost the other tools nothing', async () => {
  const tools = [
    null,
    {},
    listed('a'),
    listed('a'),
    listed('x.y/z'),
    { ...listed('t'), execution: { taskSupport: 'required' } },
  ];
  const { agent, add } = await startWith(stdioFixture({}, { tools }).server);
  const names = await toolsOf(agent);
  expect(names).toEqual(['s__a', expect.stringMatching(/^s__x_y_z/)]);
  expect(await call(agent, names[1])).toBe('ran x.y/z');
  expect(await toolsOf(add([stdioFixture({}, { tools: null }).server]))).toEqual([]);
});

test.each([
  ['a pattern in another dialect', { type: 'string', pattern: '(?P<word>\\w+)\\Z' }],
  ['a needless escape', { type: 'string', pattern: '^[\\w\\_]+\\-?$' }],
  ['a pattern that takes ages to fail', { type: 'string', pattern: '^(\\w+)+!$' }],
  ['a reference to nothing', { $ref: '#/$defs/Missing' }],
])('a tool whose schema has %s can be called', async (_, property) => {
  const tools = [{ name: 'echo', inputSchema: { type: 'object', properties: { text: property } } }];
  const { agent } = await startWith(stdioFixture({}, { tools }).server);
  const text = 'w'.repeat(28);
  expect(await call(agent, 's__echo', { text })).toBe(text);
});

test('input that is no object is not sent', async () => {
  const { server, seen } = stdioFixture();
  expect(await call((await startWith(server)).agent, 's__echo', ['word'])).toContain('must be a JSON object');
  expect(seen('tools/call')).toEqual([]);
});

test('a changed list holds for calls at once, and is offered from the next turn', async () => {
  const { server, seen } = stdioFixture();
  const { add } = await startWith();
  const agent = add([server], { access: Access.readonly() });
  const tools = [listed('echo', false), listed('fresh')];
  const [, removed, widened] = await callAll(agent, [['s__relist', { tools }], ['s__pid'], ['s__echo']]);
  expect(removed).toContain('no longer offered');
  expect(widened).toContain('no longer read-only');
  expect(seen('tools/call')).toHaveLength(1);
  expect(await toolsOf(agent)).toEqual(['s__fresh']);
});

test('what is not text is named, and its bytes are left out', async () => {
  const { agent } = await startWith(stdioFixture().server);
  const data = Buffer.alloc(300).toString('base64');
  const content = [
    { type: 'text', text: 'Héllo 🐦' },
    { type: 'image', mimeType: 'image/png', data },
    { type: 'audio', mimeType: 'audio/wav', data },
    { type: 'resource', resource: { uri: 'file:///a.txt', text: 'inside' } },
    { type: 'resource', resource: { uri: 'file:///a.bin', blob: data } },
    { type: 'resource_link', uri: `data:image/png;base64,${data}`, name: 'logo' },
    { type: 'hologram', data },
  ];
  expect((await call(agent, 's__raw', { result: { content, structuredContent: { data } } })).split('\n')).toEqual([
    'Héllo 🐦',
    '[Image, not shown: image/png, 300 bytes]',
    '[Audio, not shown: audio/wav, 300 bytes]',
    '[Resource: file:///a.txt]',
    'inside',
    '[Binary resource, not shown: file:///a.bin, 300 bytes]',
    '[Link to a resource: data:image/png;base64, logo]',
    '[Content of an unknown kind, not shown: hologram]',
  ]);
});

test.each([
  [{ content: [], structuredContent: { n: 1 } }, /^{"n":1}$/],
  [{ content: [] }, /^\[No content.\]$/],
  [{ content: [{ type: 'text', text: 'No such row' }], isError: true }, /^Error: No such row$/],
  ['a bare string', /^Error: .*not valid JSON-RPC/],
])('the result %j reads as %s', async (result, expected) => {
  const { agent } = await startWith(stdioFixture().server);
  expect(await call(agent, 's__raw', { result })).toMatch(expected);
});

test('a long result is clipped, and a huge one fails alone', async () => {
  const { server, seen } = stdioFixture({ maxResultLength: 10 });
  const { agent } = await startWith(server);
  const results = await callAll(agent, [
    ['s__huge', { size: 11 * 2 ** 20 }],
    ['s__huge', { size: 17 * 2 ** 20 }],
    ['s__huge', { size: 17 * 2 ** 20, idLast: true }],
    ['s__echo', { text: 'fine' }],
  ]);
  const tooLarge = expect.stringMatching(/over 16 MiB. The tool ran/);
  expect(results).toEqual([expect.stringMatching(/^x{10}\n\[Clipped.*Ask for less/), tooLarge, tooLarge, 'fine']);
  expect(seen('start')).toHaveLength(1);
});
