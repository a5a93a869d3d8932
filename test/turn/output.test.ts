import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { assertSendable, collect, failure, simpleTool, startFleet } from '../support/fleet.js';

const output = z.object({ label: z.enum(['bug', 'idea']), votes: z.number().default(0) });
const good = '{"label":"bug"}';
const answer = (input) => ({ toolCalls: [{ name: 'final_answer', input }] });

describe('without tools', () => {
  test('the server is asked to hold the reply to the schema, and the value is validated here', async () => {
    const { runtime, mock } = await startFleet({ script: [good] });
    const outcome = await runtime.agent({ id: 'a', systemPrompt: 'Label it.' }).run('It crashes.', { output });

    expect(outcome).toMatchObject({ reply: good, output: { label: 'bug', votes: 0 } });
    const { response_format, messages, tools } = mock.requests[0].body;
    expect(response_format.json_schema.schema.properties.label.enum).toEqual(['bug', 'idea']);
    expect(messages[0].content).toMatch(/^Label it.\n\n.*"idea"/s);
    expect(tools).toBeUndefined();
  });

  test('a JSON Schema works, as do a fenced reply and a value that is not an object', async () => {
    const { runtime } = await startFleet({ script: ['[1, "two"]', '```json\n[1, 2]\n```'] });
    const schema = { type: 'array', items: { type: 'number' } };
    expect((await runtime.agent({ id: 'a' }).run('go', { output: schema })).output).toEqual([1, 2]);
  });

  test.each([
    [{ $schema: 'http://json-schema.org/draft-04/schema#', minimum: 1, exclusiveMinimum: true }, 1, 2],
    [{ $schema: 'http://json-schema.org/draft-06/schema#', exclusiveMinimum: 1 }, 1, 2],
    [{ items: { $schema: 'http://json-schema.org/draft-07/schema#', type: 'number' } }, ['1'], [1]],
    [{ items: [{ type: 'number' }], additionalItems: false }, [1, 2], [1]],
    [{ prefixItems: [{ type: 'number' }], items: false }, [1, 2], [1]],
    [{ items: [{ type: 'number' }] }, ['1'], [1, 'any']],
    [{ prefixItems: [{ type: 'number' }], additionalItems: false }, ['1'], [1]],
    [{ prefixItems: [{ minimum: 0, exclusiveMinimum: true }, { const: 'a' }] }, [1, 'b'], [1, 'a']],
    [{ maximum: 5, exclusiveMaximum: true }, 5, 4],
    [{ items: { $ref: '#a' }, definitions: { a: { id: '#a', type: 'number' } } }, ['1'], [1]],
    [
      {
        $schema: 'http://json-schema.org/draft-04/schema#',
        items: { $ref: '#a', maximum: 0 },
        not: { id: '#a', type: 'number' },
      },
      ['1'],
      [1],
    ],
    [{ $recursiveAnchor: true, type: 'array', items: { $recursiveRef: '#' } }, [1], [[]]],
    [{ const: { $schema: 'x' } }, {}, { $schema: 'x' }],
  ])('a JSON Schema of any draft is checked: %j', async (schema, wrong, right) => {
    const { runtime } = await startFleet({ script: [JSON.stringify(wrong), JSON.stringify(right)] });
    expect((await runtime.agent({ id: 'a' }).run('go', { output: schema })).output).toEqual(right);
  });

  test('a bad answer is sent back with what is wrong, and the reader is told to discard it', async () => {
    const { runtime, mock } = await startFleet({ script: ['Sure!', '{"label":"other"}', good] });
    const events = await collect(runtime.agent({ id: 'a' }).turn('go', { output }));

    expect(mock.requests.map(({ lastUserText }) => lastUserText)).toEqual([
      'go',
      expect.stringContaining('not valid JSON'),
      expect.stringMatching(/label: .*"bug"/),
    ]);
    expect(events.map(({ type, step }) => `${type} ${step}`).join()).toBe(
      'text 0,retry 0,text 1,retry 1,text 2,done undefined',
    );
  });

  test.each([
    ['does not fit', '{}', {}, 3],
    ['does not fit, with no repairs', '{}', { maxRepairs: 0 }, 1],
    ['fits but was cut off', { text: good, finishReason: 'length' }, {}, 3],
    ['was filtered', { text: good, finishReason: 'content_filter' }, {}, 1],
  ])('an answer that %s ends in INVALID_OUTPUT', async (_, reply, options, requests) => {
    const { runtime, mock } = await startFleet({ script: [reply] });
    const error = await failure(runtime.agent({ id: 'a' }).run('go', { output, ...options }));
    expect(error.code).toBe('INVALID_OUTPUT');
    expect(error.usage.outputTokens).toBeGreaterThan(0);
    expect(mock.requests).toHaveLength(requests);
  });

  test('a schema that a model cannot be shown is refused at the call', async () => {
    const { runtime } = await startFleet();
    const agent = runtime.agent({ id: 'a' });
    for (const schema of [
      z.object({ at: z.date() }),
      'object',
      { properties: { a: { type: 'text' } } },
      { items: { $ref: '#/$defs/gone' } },
    ]) {
      expect((await failure(agent.run('go', { output: schema }))).code).toBe('INVALID_OPTION');
    }
  });
});

describe('with tools', () => {
  test('the answer comes through one more tool, and the session goes on', async () => {
    const execute = vi.fn(() => 'found');
    const both = { toolCalls: [{ name: 'look' }, { name: 'final_answer', input: { label: 'idea' } }] };
    const { runtime, mock } = await startFleet({
      script: [both, answer({ label: 1 }), answer({ label: 'bug' }), 'plain'],
    });
    const agent = runtime.agent({ id: 'a', tools: [simpleTool('look', execute)] });

    expect(await agent.run('go', { output, session: 's' })).toMatchObject({ reply: good, output: { label: 'bug' } });
    expect(execute).toHaveBeenCalledOnce();
    expect(mock.requests[0].body).not.toHaveProperty('response_format');
    expect(mock.requests[2].toolResults).toEqual([
      'found',
      expect.stringContaining('alone'),
      expect.stringContaining('label'),
    ]);

    expect(await agent.run('and?', { session: 's' })).toMatchObject({ reply: 'plain', output: undefined });
    expect(mock.requests.map(({ body }) => body.tools.length)).toEqual([2, 2, 2, 1]);
    assertSendable(mock.requests[3].body.messages);
  });

  test('an answer in plain text counts if it fits, and a cut-off call does not', async () => {
    const cut = { ...answer({ label: 'idea' }), finishReason: 'length' };
    const { runtime } = await startFleet({ script: [cut, 'It is a bug.', good] });
    const agent = runtime.agent({ id: 'a', tools: [simpleTool('look', () => '')] });
    expect((await agent.run('go', { output })).output.label).toBe('bug');
  });

  test("the agent's own final_answer tool is left alone", async () => {
    const script = [
      { toolCalls: [{ name: 'final_answer' }] },
      { toolCalls: [{ name: 'final_answer_', arguments: good }] },
    ];
    const { runtime, mock } = await startFleet({ script });
    const agent = runtime.agent({ id: 'a', tools: [simpleTool('final_answer', () => 'mine')] });
    expect((await agent.run('go', { output })).output.label).toBe('bug');
    expect(mock.requests[1].toolResults).toEqual(['mine']);
  });
});
