import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { collect, failure, simpleTool } from '../support/fleet.js';
import { runs } from '../support/fuzz.js';
import { callDelta as call, DONE, delta, frame, STOP, stream, text, useRuntime } from '../support/wire.js';

const serve = useRuntime();
const [A, B] = ['{"x":1}', '{"x":2}'];
const tools = ['get', 'get_all', 'put', 'gogo'].map((name) =>
  simpleTool(name, (input) => `${name}${JSON.stringify(input)}`),
);
const json = (body) => ({ status: 200, body });

describe('tool calls', () => {
  // biome-ignore format: a table
  test.each([
    ['no index', [call({ id: 'a', name: 'get', args: '{"x"' }), call({ args: ':1}' }), call({ id: 'b', name: 'put', args: B })], [`get${A}`, `put${B}`]],
    ['no index, interleaved by id', [call({ id: 'a', name: 'get', args: '{"x"' }), call({ id: 'b', name: 'put', args: B }), call({ id: 'a', args: ':1}' })], [`get${A}`, `put${B}`]],
    ['no index and empty ids', [call({ id: '', name: 'get', args: A }), call({ id: '', name: 'get', args: B })], [`get${A}`, `get${B}`]],
    ['two at index 0', [call({ index: 0, id: 'a', name: 'get', args: A }), call({ index: 0, id: 'b', name: 'get', args: A })], [`get${A}`, `get${A}`]],
    ['the first at index 1', [call({ index: 1, id: 'a', name: 'get' }), call({ index: 1, args: A })], [`get${A}`]],
    ['one id at two indexes', [call({ index: 0, id: 'a', name: 'get', args: A }), call({ index: 1, id: 'a', name: 'get', args: B })], [`get${A}`, `get${B}`]],
    ['a new id on each fragment', [call({ index: 0, id: 'a', name: 'get', args: '{"x"' }), call({ index: 0, id: 'b', args: ':1}' })], [`get${A}`]],
    ['a repeated name', [call({ index: 0, id: 'a', name: 'get', args: '{"x":' }), call({ index: 0, name: 'get', args: '{"y":"}"}' }), call({ index: 0, name: 'get', args: '}' })], ['get{"x":{"y":"}"}}']],
    ['a split name', [call({ index: 0, id: 'a', name: 'get' }), call({ index: 0, name: '_all', args: A })], [`get_all${A}`]],
    ['a growing name', [call({ index: 0, id: 'a', name: 'get' }), call({ index: 0, name: 'get_all', args: A })], [`get_all${A}`]],
    ['a name split in equal halves', [call({ index: 0, id: 'a', name: 'go' }), call({ index: 0, name: 'go', args: A })], [`gogo${A}`]],
    ['a late name and id', [call({ index: 0, args: A }), call({ index: 0, id: 'a', name: 'get' })], [`get${A}`]],
    ['a call sent again whole', [call({ index: 0, id: 'a', name: 'get', args: A }), call({ index: 0, id: 'a', name: 'get', args: A })], [`get${A}`]],
    ['indexes as strings', [call({ index: '0', id: 'a', name: 'get' }), call({ index: '1', id: 'b', name: 'get' }), call({ index: '0', args: A }), call({ index: '1', args: B })], [`get${A}`, `get${B}`]],
    ['an index that rises with each fragment', [call({ index: 0, id: 'a', name: 'get' }), call({ index: 1, args: '{"x":' }), call({ index: 2, args: A }), call({ index: 3, args: '}' }), call({ index: 4, id: 'b', name: 'put' }), call({ index: 5, args: B })], [`get{"x":${A}}`, `put${B}`]],
    ['a rising index with the id and name repeated', ['', '{"x":', '1}'].map((args, index) => call({ index, id: 'a', name: 'get', args })), [`get${A}`]],
    ['a late name after a call with no arguments', [call({ index: 0, id: 'a', name: 'get' }), call({ index: 1, args: A }), call({ index: 1, name: 'put' })], ['get{}', `put${A}`]],
    ['no ids, and one name the start of the next', [call({ index: 0, id: '', name: 'get', args: '' }), call({ index: 0, id: '', name: 'get_all', args: '' })], ['get{}', 'get_all{}']],
    ['empty arguments', [call({ index: 0, id: 'a', name: 'get', args: '' })], ['get{}']],
    ['{} before the arguments', [call({ index: 0, id: 'a', name: 'get', args: '{}' }), call({ index: 0, args: A })], [`get${A}`]],
    ['arguments as an object', [call({ index: 0, id: 'a', name: 'get', args: { x: 1 } })], [`get${A}`]],
    ['"stop" on every chunk', [call({ index: 0, id: 'a', name: 'get', args: '{"x"' }, 'stop'), call({ index: 0, args: ':1}' }, 'stop')], [`get${A}`]],
  ])('%s', async (_, frames, results) => {
    const { agent, mock, sent } = await serve([stream(...frames), 'ok'], { tools });
    await agent.run('go');
    expect(mock.requests[1].toolResults).toEqual(results);
    const [, { tool_calls: calls }, ...answers] = sent(1).messages;
    expect(calls.map(({ function: { name, arguments: input } }) => name + input)).toEqual(results);
    expect(answers.map((answer) => answer.tool_call_id)).toEqual([...new Set(calls.map(({ id }) => id))]);
  });

  test('an id is repaired only if it is empty or taken, and the same way each time', async () => {
    const round = (id, x) => stream(call({ index: 0, id, name: 'get', args: { x } }));
    const { agent, sent } = await serve([round('get:0', 1), round('get:0', 2), round('', 3), 'ok'], { tools });
    await agent.run('go');
    const repaired = expect.stringMatching(/^[A-Za-z0-9]{9}$/);
    expect(sent(3).messages.flatMap((message) => message.tool_call_id ?? [])).toEqual(['get:0', repaired, repaired]);
    expect(sent(3).messages.slice(0, 5)).toEqual(sent(2).messages);
  });

  test.each(['{"x":', 'null', '[1]'])('the arguments %s are not run, and are replayed as {}', async (args) => {
    const { agent, sent } = await serve([stream(call({ index: 0, id: 'a', name: 'get', args })), 'ok'], { tools });
    await agent.run('go');
    expect(sent(1).messages[1].tool_calls[0].function.arguments).toBe('{}');
    expect(sent(1).messages[2].content).not.toMatch(/^get/);
  });
});

describe('text', () => {
  const markup = '<tool_call>{"name":"get"}</tool_call>';
  const noise = [frame({ choices: [] }), frame({ choices: [{}] }), 'data: null\n\n', 'data:\n\n', ': hi\n\n'];
  const completion = { choices: [{ message: { content: 'ab' }, finish_reason: 'stop' }] };
  test.each([
    ['markup', stream(text(markup)), markup],
    ['empty frames', stream(text('a'), ...noise, 'event: ping\ndata: ping\n\n', text('b')), 'ab'],
    ['a finish reason on every chunk', stream(text('a', 'stop'), text('b', 'stop')), 'ab'],
    [
      'signs of life',
      stream(
        text('a'),
        frame({ type: 'ping', message: 'hi' }),
        frame({ errors: [] }),
        'event: ping\ndata: timeout=30\n\n',
        text('b'),
      ),
      'ab',
    ],
    [
      'comments, then plain JSON',
      { raw: [': keep-alive\n\n: ke', 'ep {\r\n', ' ', JSON.stringify(completion)], chunkDelayMs: 5 },
      'ab',
    ],
    ['no [DONE]', { raw: [text('ab'), STOP] }, 'ab'],
    ['no finish reason', { raw: [text('ab'), DONE] }, 'ab'],
    ['no last blank line', { raw: [text('a'), text('b', 'stop').trimEnd()] }, 'ab'],
    ['no blank lines at all', { raw: [text('a'), text('b'), DONE].map((each) => each.slice(0, -1)) }, 'ab'],
    ['a socket left open', { ...stream(text('ab')), keepOpen: true }, 'ab'],
    ['a pair split across frames', stream(text('\ud83d'), text('\ude00')), '😀'],
    ['plain JSON', json(completion), 'ab'],
    ['plain JSON called a stream', { raw: ['\n\n', JSON.stringify(completion)] }, 'ab'],
  ])('%s', async (_, reply, expected) => {
    const { agent } = await serve([reply], { tools });
    expect(await agent.run('go')).toMatchObject({ reply: expected, finishReason: 'stop' });
  });

  test('parts are split by kind', async () => {
    const parts = [
      { type: 'thinking', thinking: [{ type: 'text', text: 'hm' }] },
      { type: 'text', text: 'ab' },
    ];
    const { agent } = await serve([stream(text(parts))]);
    expect((await collect(agent.turn('go'))).slice(0, 2)).toMatchObject([
      { type: 'reasoning', text: 'hm' },
      { type: 'text', text: 'ab' },
    ]);
  });

  test.each([
    [delta({ refusal: 'No.' }), 'content-filter'],
    [text('No.', 'content_filter'), 'content-filter'],
    [text('No.', 'length'), 'length'],
  ])('%s ends as %s', async (only, finishReason) => {
    const { agent } = await serve([stream(only)]);
    expect(await agent.run('go')).toMatchObject({ reply: 'No.', finishReason });
  });

  test.each([
    ['a clean end', { raw: [text('part')] }],
    ['a code and a message', { raw: [text('part'), frame({ code: 500, message: 'Upstream' }), DONE] }],
    ['a message alone', { raw: [text('part'), frame({ choices: [], message: 'Overloaded' }), DONE] }],
    ['a detail', { raw: [text('part'), frame({ detail: 'Oops' }), DONE] }],
    ['a list of errors', { raw: [text('part'), frame({ errors: [{ message: 'Oops' }] }), DONE] }],
    ['"stop" on every chunk and no [DONE]', { raw: [text('pa', 'stop'), text('rt', 'stop')] }],
    ['a name and [DONE]', { raw: [call({ index: 0, id: 'a', name: 'get', args: '' }), DONE] }],
    ['a name with "stop"', { raw: [call({ index: 0, id: 'a', name: 'get', args: '' }, 'stop')] }],
    ['a call with no name', stream(call({ index: 0, id: 'a', name: 'get' }), call({ index: 1, id: 'b', args: A }))],
    ['"tool_calls" and no calls', { raw: [delta({}, 'tool_calls'), DONE] }],
    ['a reset', { text: 'part', fault: 'reset' }],
    ['half a frame', { raw: [text('part', 'stop'), text('more').slice(0, 30)] }],
    ['a broken frame', stream(text('part'), 'data: {"choices":[{\n\n')],
    ['an empty body', { raw: [''] }],
    ['half of plain JSON', json('{"choices":[')],
    ['finish_reason "error"', stream(text('part', 'error'))],
    ['a field named error', stream(text('part'), 'error: {"message":"Oops"}\n\n')],
    ['an event named error', stream(text('part'), 'event: error\ndata: Oops\n\n')],
  ])('after %s the fragment is no answer', async (_, reply) => {
    const { agent, sent } = await serve([reply, 'whole'], { tools, provider: { maxRetries: 1 } });
    expect((await agent.run('go')).reply).toBe('whole');
    expect(sent(1)).toEqual(sent(0));
  });
});

describe('usage', () => {
  const usage = (prompt_tokens, completion_tokens, more?) =>
    frame({ usage: { prompt_tokens, completion_tokens, ...more } });
  test.each([
    ['running totals', [usage(7, 1), usage(7, 2), usage(null, null)], { inputTokens: 7, outputTokens: 2 }],
    ['reasoning in the total alone', [usage(7, 2, { total_tokens: 19 })], { inputTokens: 7, outputTokens: 12 }],
    ['cached tokens', [usage(7, 2, { prompt_tokens_details: { cached_tokens: 4 } })], { cachedInputTokens: 4 }],
    [
      'cached tokens counted apart',
      [usage(7, 2, { prompt_tokens_details: { cached_tokens: 50 } })],
      { inputTokens: 57, cachedInputTokens: 50 },
    ],
    [
      'reasoning counted apart',
      [usage(7, 2, { completion_tokens_details: { reasoning_tokens: 50 } })],
      { outputTokens: 52 },
    ],
    ['no output counted beside real output', [usage(7, 0)], { estimated: true }],
    ['a null count', [usage(7, null)], { estimated: true }],
    ['zeros', [usage(0, 0)], { estimated: true }],
  ])('%s', async (_, frames, expected) => {
    const { agent } = await serve([stream(text('ab'), ...frames)]);
    expect((await agent.run('go')).usage).toMatchObject(expected);
  });

  test('what was counted before a failure is reported', async () => {
    const { agent } = await serve([{ raw: [text('ab'), usage(7, 2)] }]);
    expect((await failure(agent.run('go'))).usage).toEqual({ inputTokens: 7, outputTokens: 2 });
  });
});

test('any way of cutting a stream into packets gives the same result', async () => {
  const args = '{"x":"ü😀\\n"}';
  const frames = [': hi\n\n', text('añ'), text('日本😀'), call({ index: 0, id: 'a', name: 'get', args }), STOP];
  let raw: Buffer[];
  const { agent, sent } = await serve(({ toolResults }) => toolResults[0] ?? { raw }, { tools });
  const cutting = fc.record({
    newline: fc.constantFrom('\n', '\r\n', '\r'),
    start: fc.constantFrom('', '\ufeff'),
    end: fc.constantFrom('', DONE, DONE.trimEnd()),
    sizes: fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 8 }),
  });
  const property = fc.property(cutting, async ({ newline, start, end, sizes }) => {
    const bytes = Buffer.from([start, ...frames, end].join('').replaceAll('\n', newline));
    raw = [];
    for (let at = 0; at < bytes.length; at += raw.at(-1).length) {
      raw.push(bytes.subarray(at, at + sizes[raw.length % sizes.length]));
    }
    expect((await agent.run('go', { session: false })).reply).toBe(`get${args}`);
    expect(sent(-1).messages[1].content).toBe('añ日本😀');
  });
  await fc.assert(property, runs(150));
});
