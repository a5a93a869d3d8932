import { expect, test } from 'vitest';
import { failure, simpleTool } from '../support/fleet.js';
import { DONE, frame, refusal, useRuntime } from '../support/wire.js';

const serve = useRuntime();
const options = {
  kind: 'openaiResponses',
  systemPrompt: 'Be brief.',
  tools: [simpleTool('get', ({ x }) => `got ${x}`)],
};
const event = (name, fields) => `event: response.${name}\n${frame({ type: `response.${name}`, ...fields })}`;
const usage = { input_tokens: 7, output_tokens: 2 };
const reasoning = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'sealed' };
const call = { type: 'function_call', call_id: 'call_1', name: 'get', arguments: '{"x":1}' };
const message = { type: 'message', content: [{ type: 'output_text', text: 'ok' }] };
const completed = (...output) => event('completed', { response: { output, usage } });
const said = event('output_text.delta', { delta: 'ok' });
const answer = { raw: [said, event('output_item.done', { output_index: 0, item: message }), completed(message)] };
const callEvents = [
  event('output_item.done', { output_index: 0, item: reasoning }),
  event('output_item.added', { output_index: 1, item: { ...call, arguments: '' } }),
  event('function_call_arguments.delta', { output_index: 1, delta: call.arguments }),
  event('output_item.done', { output_index: 1, item: call }),
];

test.each([
  ['in full', { raw: [...callEvents, completed(reasoning, call)] }],
  ['with an empty last event', { raw: [...callEvents, completed()], keepOpen: true }],
  ['in the last event alone', { raw: [completed(reasoning, call)] }],
  ['as plain JSON', { status: 200, body: { status: 'completed', output: [reasoning, call], usage } }],
])('a call and its reasoning, sent %s, go back with the result', async (_, reply) => {
  const { agent, mock, sent } = await serve([reply, answer], options);
  expect(await agent.run('hi')).toMatchObject({ reply: 'ok', usage: { inputTokens: 14, outputTokens: 4 } });
  expect(mock.requests[0].path).toBe('/v1/responses');
  expect(sent(0)).toMatchObject({ store: false, instructions: 'Be brief.', tools: [{ name: 'get', strict: false }] });
  const result = { type: 'function_call_output', call_id: 'call_1', output: 'got 1' };
  expect(sent(1).input).toEqual([{ role: 'user', content: 'hi' }, reasoning, call, result]);
});

const item = (stage, call_id, args, output_index = 0) =>
  event(`output_item.${stage}`, { output_index, item: { ...call, id: `fc_${call_id}`, call_id, arguments: args } });
const argued = (stage, fields) => event(`function_call_arguments.${stage}`, { output_index: 0, ...fields });
const [A, B] = ['{"x":1}', '{"x":2}'];

// biome-ignore format: a table
test.each([
  ['arguments in their last event alone', [item('added', 'a', ''), argued('done', { arguments: A })], [1]],
  ['arguments in the opening item alone', [item('added', 'a', A)], [1]],
  ['arguments in the opening item and in deltas', [item('added', 'a', A), argued('delta', { delta: A })], [1]],
  ['a closing item with no arguments', [item('added', 'a', ''), argued('delta', { delta: A }), item('done', 'a', '{}')], [1]],
  ['a shared index', [item('added', 'a', ''), item('added', 'b', ''), item('done', 'a', A), item('done', 'b', B)], [1, 2]],
  ['a shared index, with deltas', [item('added', 'a', ''), item('added', 'b', ''), argued('delta', { item_id: 'fc_a', delta: A }), argued('delta', { item_id: 'fc_b', delta: B })], [1, 2]],
  ['a shared id', [item('done', 'a', A), item('done', 'a', B, 1)], [1, 2]],
  ['equal calls with their own ids', [item('done', 'a', A), item('done', 'b', A)], [1, 1]],
  ['a repeated closing item', [item('done', 'a', A), item('done', 'a', A)], [1]],
  ['a repeated opening item', [item('added', 'a', ''), item('added', 'a', ''), item('done', 'a', A)], [1]],
  ['an id that changes', [item('added', 'a', ''), item('done', 'b', A)], [1]],
])('each call runs once, with its own arguments: %s', async (_, events, xs) => {
  const { agent, sent } = await serve([{ raw: [...events, completed()] }, answer], options);
  await agent.run('hi');
  expect(sent(1).input.flatMap(({ output }) => output ?? [])).toEqual(xs.map((x) => `got ${x}`));
});

const textDone = event('output_text.done', { text: 'ok' });
const partDone = event('content_part.done', { part: message.content[0] });
const messageDone = event('output_item.done', { item: message });

test.each([
  [[textDone]],
  [[partDone]],
  [[messageDone, messageDone]],
  [[textDone, partDone, messageDone]],
  [[said, textDone, partDone, messageDone]],
  [[event('content_part.done', { part: { type: 'reasoning_text', text: 'hm' } }), said]],
])('text is taken once, whichever events hold it: %#', async (events) => {
  const { agent } = await serve([{ raw: [...events, completed()] }], options);
  expect((await agent.run('hi')).reply).toBe('ok');
});

test('reasoning that cannot be decrypted is dropped from that conversation alone', async () => {
  const calls = { raw: [completed(reasoning, call)] };
  const refused = refusal('The encrypted content could not be verified.', { code: 'invalid_encrypted_content' });
  const { agent, sent } = await serve([calls, refused, answer, calls, answer], options);
  await agent.run('one');
  await agent.run('two');
  expect(sent(2).input).not.toContainEqual(reasoning);
  expect(sent(4).input).toContainEqual(reasoning);
});

test.each([
  [[said, event('incomplete', { response: { incomplete_details: { reason: 'max_output_tokens' } } })], 'length'],
  [[event('refusal.delta', { delta: 'ok' }), completed()], 'content-filter'],
])('a reply can end early: %#', async (raw, finishReason) => {
  const { agent } = await serve([{ raw }], options);
  expect(await agent.run('hi')).toMatchObject({ reply: 'ok', finishReason });
});

test.each([
  ['', { code: 'PROVIDER_ERROR' }],
  [frame({ code: 503, message: 'Upstream' }) + completed(), { status: 503 }],
  [DONE, { code: 'PROVIDER_ERROR' }],
  [event('failed', { response: { error: { code: 'context_length_exceeded' } } }), { code: 'CONTEXT_OVERFLOW' }],
  [frame({ type: 'error', code: 'rate_limit_exceeded', message: 'Slow down.' }), { status: 429 }],
])('a stream that ends with %j fails', async (last, expected) => {
  const { agent } = await serve([{ raw: [said, last] }], options);
  expect(await failure(agent.run('hi'))).toMatchObject(expected);
});
