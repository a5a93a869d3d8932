import { Provider, Runtime, Workspace } from 'rookery';
import { describe, expect, test } from 'vitest';
import { failure, simpleTool } from '../support/fleet.js';
import { runScript, tempFolder } from '../support/process.js';
import { callDelta, delta, refusal, stream, useRuntime } from '../support/wire.js';

const serve = useRuntime();
const tools = [simpleTool('get', () => 'got')];
const output = { type: 'object', properties: { a: { type: 'number' } }, required: ['a'], additionalProperties: false };

describe('a request', () => {
  test('holds only what was set', async () => {
    const { agent, mock, sent } = await serve(['ok'], { provider: { model: 'm' } });
    await agent.run('half \ud83d, not \\ud83d');
    const messages = [{ role: 'user', content: 'half \ufffd, not \\ud83d' }];
    expect(sent(0)).toEqual({ model: 'm', messages, stream: true, stream_options: { include_usage: true } });
    expect(mock.requests[0].headers.authorization).toBeUndefined();
  });

  test('takes headers, query, extraBody, sampling and images', async () => {
    const provider = { apiKey: 'k', headers: { 'X-Team': 't' }, query: { v: 'a b' }, extraBody: { a: 1, b: 1 } };
    const { agent, mock } = await serve(['ok'], { provider });
    const url = 'data:image/png;base64,AAAA';
    await agent.run([{ type: 'image', url }], { temperature: 0, maxOutputTokens: 9, extraBody: { b: 2 } });
    const messages = [{ content: [{ type: 'image_url', image_url: { url } }] }];
    expect(mock.requests[0]).toMatchObject({
      path: '/v1/chat/completions?v=a%20b',
      headers: { authorization: 'Bearer k', 'x-team': 't' },
      body: { a: 1, b: 2, temperature: 0, max_tokens: 9, messages },
    });
  });

  test('takes nothing from the environment', async () => {
    const { mock } = await serve(['ok']);
    const names = ['API_KEY', 'ADMIN_KEY', 'ORG_ID', 'PROJECT_ID', 'BASE_URL', 'LOG', 'API_VERSION'];
    const env = Object.fromEntries(names.map((name) => [`OPENAI_${name}`, 'leak']));
    const source = `import { Harness, Provider } from 'rookery';
      const harness = await Harness.start({ provider: Provider.openaiCompatible({ baseUrl: '${mock.baseUrl}', model: 'm' }) });
      await harness.run('hi');
      await harness.close();`;
    const ended = await runScript(source, { env: { ...env, OPENAI_CUSTOM_HEADERS: 'x-a: leak' } });
    expect(ended).toEqual({ status: 0, stdout: '', stderr: '' });
    expect(JSON.stringify(mock.requests[0].headers)).not.toMatch(/leak|stainless/);
  });

  test.each([
    [{ apiVersion: '2024-10-21' }, '/openai/deployments/my%2Fmodel/chat/completions?api-version=2024-10-21'],
    [{}, '/openai/v1/chat/completions'],
    [{ api: 'responses', apiVersion: 'preview' }, '/openai/responses?api-version=preview'],
    [{ api: 'responses' }, '/openai/v1/responses'],
  ])('to Azure with %o goes to %s', async (options, path) => {
    const provider = (mock) => ({ baseUrl: new URL(mock.baseUrl).origin, model: 'my/model', apiKey: 'k', ...options });
    const { agent, mock } = await serve([{ status: 404 }], { kind: 'azure', provider });
    await failure(agent.run('hi'));
    expect(mock.requests[0]).toMatchObject({ path, headers: { 'api-key': 'k' } });
    expect(mock.requests[0].headers.authorization).toBeUndefined();
  });

  test.each([
    [output, true],
    [{ ...output, required: [] }, false],
  ])('is strict only if its schema allows it', async (schema, strict) => {
    const { agent, sent } = await serve(['{"a":1}']);
    await agent.run('hi', { output: schema });
    expect(sent(0).response_format).toMatchObject({ type: 'json_schema', json_schema: { schema, strict } });
  });
});

describe('tools', () => {
  test('names are sanitised, kept apart and mapped back', async () => {
    const names = ['a.b', 'a b', 'x'.repeat(70)];
    const script = ({ body, toolResults }) =>
      toolResults.join() || { toolCalls: body.tools.map((tool) => ({ name: tool.function.name })) };
    const { agent, sent } = await serve(script, { tools: names.map((name) => simpleTool(name, () => name)) });
    expect((await agent.run('hi', { toolChoice: { name: 'a b' } })).reply).toBe(names.join());
    const onWire = sent(0).tools.map((tool) => tool.function.name);
    for (const name of onWire) expect(name).toMatch(/^[\w-]{1,64}$/);
    expect(sent(0).tool_choice.function.name).toBe(onWire[1]);
    expect(sent(1).messages[1].tool_calls.map((call) => call.function.name)).toEqual(onWire);
  });

  test('schemas are mended, and a union is wrapped and unwrapped', async () => {
    const input = {
      $schema: 'http://json-schema.org/draft-07/schema#',
      anyOf: [{ type: 'object' }, { type: 'array' }],
    };
    const script = ({ toolResults }) => toolResults[0] ?? { toolCalls: [{ name: 'get', input: { input: { a: 1 } } }] };
    const { agent, sent } = await serve(script, {
      tools: [simpleTool('get', (got) => JSON.stringify(got), { input })],
    });
    expect((await agent.run('hi')).reply).toBe('{"a":1}');
    const anyOf = [
      { type: 'object', properties: {} },
      { type: 'array', items: {} },
    ];
    const parameters = { type: 'object', properties: { input: { anyOf } }, required: ['input'] };
    expect(sent(0).tools[0].function.parameters).toEqual(parameters);
    expect(sent(1).messages[1].tool_calls[0].function.arguments).toBe('{"input":{"a":1}}');
  });
});

describe('extras', () => {
  const extra_content = { google: { thought_signature: 'sig' } };
  const thinking = (field) =>
    stream(
      delta({ [field]: 'h', reasoning_details: [{ index: 0, type: 'reasoning.text', text: 'h' }] }),
      delta({ [field]: 'm', reasoning_details: [{ index: 0, type: 'reasoning.text', text: 'm', signature: 's' }] }),
      callDelta({ index: 0, id: 'a', name: 'get', args: '{}', extra_content }),
    );

  test.each(['reasoning_content', 'reasoning'])('%s goes back only to the model that made it', async (field) => {
    const { agent, mock, sent } = await serve([thinking(field), 'ok'], { tools });
    const { sessionId: session } = await agent.run('hi');
    expect(sent(1).messages[1]).toMatchObject({
      [field]: 'hm',
      reasoning_details: [{ index: 0, text: 'hm', signature: 's' }],
      tool_calls: [{ extra_content }],
    });
    await agent.run('again', { session, model: 'other' });
    agent.update({ provider: Provider.openaiCompatible({ baseUrl: `${mock.baseUrl}/other`, model: sent(0).model }) });
    await agent.run('again', { session });
    expect(JSON.stringify([sent(2), sent(3)])).not.toMatch(/reasoning|extra_content/);
  });

  test('are kept through a restart', async () => {
    const { mock, sent } = await serve([thinking('reasoning'), 'ok']);
    const options = { provider: mock.provider(), workspace: Workspace.dir(tempFolder()), allowMultiple: true };
    for (const message of ['before', 'after']) {
      const runtime = await Runtime.start(options);
      await runtime.agent({ id: 'a', tools }).run(message, { session: 's' });
      await runtime.close();
    }
    expect(sent(2).messages[1].tool_calls).toMatchObject([{ extra_content }]);
    expect(sent(2).messages[1]).toEqual(sent(1).messages[1]);
  });

  test.each([
    refusal("'messages.1' : property 'reasoning_content' is unsupported"),
    {
      status: 422,
      body: { detail: [{ loc: ['body', 'messages', 1, 'reasoning_content'], msg: 'Extra inputs are not permitted' }] },
    },
  ])('are stripped once refused', async (refused) => {
    const script = ({ body, toolResults }) =>
      body.messages[1]?.reasoning_content ? refused : (toolResults[0] ?? thinking('reasoning_content'));
    const { agent, mock } = await serve(script, { tools });
    await agent.run('one');
    await agent.run('two');
    expect(mock.requests).toHaveLength(5);
  });
});

describe('refusals', () => {
  test.each([
    [
      'max_tokens',
      "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
      { max_completion_tokens: 9 },
    ],
    ['stream_options', 'Unrecognized request argument supplied: stream_options', { max_tokens: 9 }],
    ['response_format', 'This response_format type is unavailable now', { max_tokens: 9 }],
  ])('of %s are learnt, with many requests in flight', async (field, message, instead) => {
    const script = ({ body }) => (field in body ? { ...refusal(message), latencyMs: 50 } : '{"a":1}');
    const { agent, mock, sent } = await serve(script);
    const run = () => agent.run('hi', { maxOutputTokens: 9, output });
    await Promise.all(Array.from({ length: 200 }, run));
    const before = mock.requests.length;
    expect(before).toBeGreaterThan(201);
    await run();
    expect(mock.requests).toHaveLength(before + 1);
    expect(sent(-1)).toMatchObject(instead);
  });

  test("of another server's call ids are learnt", async () => {
    const refused = refusal('Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.');
    const { agent, sent } = await serve([{ toolCalls: [{ name: 'get', id: 'call_1' }] }, refused, 'ok'], { tools });
    await agent.run('hi');
    expect(sent(2).messages[2].tool_call_id).toMatch(/^[A-Za-z0-9]{9}$/);
  });

  test('an error that quotes the request teaches nothing', async () => {
    const script = ({ body }) => (body.temperature > 1 ? refusal(`Bad temperature in ${JSON.stringify(body)}`) : 'ok');
    const { agent, sent } = await serve(script);
    const error = await failure(agent.run('The maximum context length is 300.', { temperature: 1.5 }));
    expect(error).toMatchObject({ code: 'PROVIDER_ERROR', status: 400 });
    await agent.run('hi');
    expect(sent(-1).stream_options).toEqual({ include_usage: true });
  });

  test('a bad value is not a refusal', async () => {
    const { agent, mock } = await serve([refusal('max_tokens is too large: 99999. At most 4096.')]);
    expect((await failure(agent.run('hi', { maxOutputTokens: 99_999 }))).status).toBe(400);
    expect(mock.requests).toHaveLength(1);
  });
});
