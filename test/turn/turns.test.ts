import { Access } from 'rookery';
import { describe, expect, test } from 'vitest';
import {
  assertSendable,
  calling,
  collect,
  failure,
  gate,
  holding,
  roles,
  simpleTool,
  startFleet,
  textOf,
} from '../support/fleet.js';

const words = Array.from({ length: 20 }, (_, n) => `word${n} `);

describe('options', () => {
  test('reach the request as they were at the call, and a forced tool is forced once', async () => {
    const { runtime, mock } = await startFleet({ script: calling({ name: 'any' }) });
    const agent = runtime.agent({ id: 'a', tools: [simpleTool('any', () => 'ok')] });
    const extraBody = { top_k: 4 };
    const options = { model: 'big', temperature: 0, topP: 0.5, seed: 7, maxOutputTokens: 9, stop: ['END'], extraBody };
    const turn = agent.run('go', { ...options, toolChoice: { name: 'any' } });
    extraBody.top_k = 5;
    await turn;

    const sent = { model: 'big', temperature: 0, top_p: 0.5, seed: 7, max_tokens: 9, stop: ['END'], top_k: 4 };
    expect(mock.requests[0].body).toMatchObject({ ...sent, tool_choice: { function: { name: 'any' } } });
    expect(mock.requests[1].body).toMatchObject(sent);
    expect(mock.requests[1].body).not.toHaveProperty('tool_choice');
  });

  test('a message can hold images, as URLs or bytes', async () => {
    const { runtime, mock } = await startFleet();
    await runtime.agent({ id: 'a' }).run([
      { type: 'text', text: 'Compare.' },
      { type: 'image', url: 'https://example.com/a.png', detail: 'low' },
      { type: 'image', data: new Uint8Array([1, 2, 3]), mediaType: 'image/png' },
    ]);
    expect(mock.requests[0].body.messages[0].content).toEqual([
      { type: 'text', text: 'Compare.' },
      { type: 'image_url', image_url: { url: 'https://example.com/a.png', detail: 'low' } },
      { type: 'image_url', image_url: { url: 'data:image/png;base64,AQID' } },
    ]);
  });

  test('usage adds up over steps, is priced, and is estimated where the server gives none', async () => {
    const usage = { inputTokens: 1000, outputTokens: 100 };
    const { runtime } = await startFleet({
      script: [
        { toolCalls: [{ name: 'any' }], usage },
        { text: 'cut', usage, finishReason: 'length' },
        { text: 'hi', usage: null },
      ],
      provider: { price: { inputPerMTok: 2, outputPerMTok: 10 } },
    });
    const agent = runtime.agent({ id: 'a', tools: [simpleTool('any', () => 'ok')] });
    expect(await agent.run('go')).toMatchObject({
      finishReason: 'length',
      usage: { inputTokens: 2000, outputTokens: 200, costUsd: 0.006 },
      steps: [{ usage }, { usage }],
    });
    const unknown = (await agent.run('go')).usage;
    expect(unknown.estimated && unknown.inputTokens > 0 && unknown.outputTokens > 0).toBe(true);
  });
});

describe('events', () => {
  test('come in order, to the iterator and to onProgress', async () => {
    const script = [
      { reasoning: 'hmm', toolCalls: [{ name: 'add', input: { n: 1 } }] },
      { text: words, chunkDelayMs: 2 },
    ];
    const { runtime } = await startFleet({ script });
    const progress = [];
    const agent = runtime.agent({ id: 'a', tools: [simpleTool('add', ({ n }) => n + 1)] });
    const turn = agent.turn('go', { onProgress: (event) => progress.push(event) });
    const events = await collect(turn);

    for (const seen of [events, progress]) {
      expect(seen.slice(0, 3)).toMatchObject([
        { type: 'reasoning', step: 0, text: 'hmm' },
        { type: 'tool-call', name: 'add', input: { n: 1 } },
        { type: 'tool-result', name: 'add', output: '2', isError: false, toolCallId: seen[1].toolCallId },
      ]);
      expect(textOf(seen)).toBe(words.join(''));
      expect(seen.at(-1)).toEqual({ type: 'done', outcome: await turn.outcome });
    }
  });

  test('a slow reader stalls nothing, and gets the text merged', async () => {
    const { runtime } = await startFleet({ script: [{ text: words, chunkDelayMs: 2 }] });
    const turn = runtime.agent({ id: 'a' }).turn('go');
    await turn.outcome;
    expect(await collect(turn)).toMatchObject([{ type: 'text', text: words.join('') }, { type: 'done' }]);
  });

  test('a broken stream is announced with retry, and its fragment is no part of the answer', async () => {
    const { runtime } = await startFleet({ script: [{ text: 'frag', fault: 'eof' }, 'whole'] });
    const events = await collect(runtime.agent({ id: 'a' }).turn('go'));
    expect(events).toMatchObject([
      { type: 'text', text: 'frag' },
      { type: 'retry', step: 0 },
      { type: 'text', text: 'whole' },
      { type: 'done', outcome: { reply: 'whole', steps: [{ attempts: 2 }] } },
    ]);
  });

  test('the loop throws the error of a turn that fails', async () => {
    const { runtime } = await startFleet({ script: [{ status: 404, body: { error: { message: 'no such model' } } }] });
    const turn = runtime.agent({ id: 'a' }).turn('go');
    const error = await failure(collect(turn));
    expect(error).toMatchObject({
      code: 'PROVIDER_ERROR',
      status: 404,
      message: expect.stringContaining('no such model'),
    });
    expect(await failure(turn.outcome)).toBe(error);
  });
});

describe('interruption', () => {
  test('leaving the loop cancels the request, and keeps the text so far', async () => {
    const { runtime, mock } = await startFleet({ script: [{ text: 'So far', fault: 'stall' }] });
    const agent = runtime.agent({ id: 'a' });
    const turn = agent.turn('go');
    for await (const _ of turn) break;

    expect(await failure(turn.outcome)).toMatchObject({ code: 'CANCELLED', usage: { estimated: true } });
    expect((await agent.sessions.messages(turn.sessionId))[1].content).toMatch(/^So far\n\n\[.*CANCELLED/);
    await expect.poll(() => mock.requests[0].aborted).toBe(true);
  });

  test.each([
    ['CANCELLED', {}],
    ['TIMEOUT', { timeoutMs: 1500 }],
  ])('%s during tools closes each call, and the session goes on', async (code, options) => {
    const started = gate();
    const tools = [
      simpleTool('quick', () => 'done'),
      simpleTool('stuck', (_, { signal }) => started.open(signal) ?? gate().passed),
    ];
    const { runtime, mock } = await startFleet({
      script: [{ toolCalls: [{ name: 'quick' }, { name: 'stuck' }] }, 'fine'],
    });
    const agent = runtime.agent({ id: 'a', tools });
    const onProgress = ({ type }) => type === 'tool-result' && code === 'CANCELLED' && turn.cancel();
    const turn = agent.turn('go', { session: 's', onProgress, ...options });

    expect((await failure(turn.outcome)).code).toBe(code);
    expect((await started.passed).reason.code).toBe(code);
    expect((await agent.sessions.messages('s')).slice(2)).toMatchObject([
      { role: 'tool', content: 'done' },
      { role: 'tool', content: expect.stringContaining('unknown'), isError: true },
      { role: 'assistant', content: expect.stringContaining(code) },
    ]);
    expect((await agent.run('again', { session: 's' })).reply).toBe('fine');
    assertSendable(mock.requests[1].body.messages);
  });

  test('a message that the server refuses is kept, and does not break the session', async () => {
    const refuse = ({ body }) => (JSON.stringify(body).includes('bad') ? { status: 400 } : 'fine');
    const { runtime } = await startFleet({ script: refuse });
    const agent = runtime.agent({ id: 'a' });
    expect((await failure(agent.run('bad', { session: 's' }))).status).toBe(400);
    expect((await agent.run('good', { session: 's' })).reply).toBe('fine');
    expect((await agent.sessions.messages('s'))[0].content).toBe('bad');
  });

  test('nor does a write result that it refuses, or an earlier image that it no longer takes', async () => {
    let takesImages = true;
    const script = (request) => {
      const sent = JSON.stringify(request.body.messages);
      if (sent.includes('bad') || (!takesImages && sent.includes('image_url'))) return { status: 400 };
      return request.lastUserText === 'save' ? { toolCalls: [{ name: 'save' }] } : 'fine';
    };
    const { runtime, mock } = await startFleet({ script });
    const agent = runtime.agent({
      id: 'a',
      access: Access.full(),
      tools: [simpleTool('save', () => 'bad', { effect: 'write' })],
    });
    await agent.run([{ type: 'image', url: 'https://example.com/a.png' }], { session: 's' });
    expect((await failure(agent.run('save', { session: 's' }))).status).toBe(400);
    takesImages = false;
    for (const text of ['one', 'two']) expect((await agent.run(text, { session: 's' })).reply).toBe('fine');

    assertSendable(mock.requests.at(-1).body.messages);
    expect(JSON.stringify(mock.requests.at(-1).body.messages)).toMatch(/\[image\].*The call was made/);
    expect(JSON.stringify(await agent.sessions.messages('s'))).toMatch(/a\.png.*"bad"/);
  });
});

describe('steer', () => {
  test('during the last reply makes the model go on', async () => {
    const held = gate();
    const { runtime, mock } = await startFleet({ script: holding(held) });
    const agent = runtime.agent({ id: 'a' });
    const turn = agent.turn('hold');
    await mock.waitForRequests(1);
    expect(turn.steer('In French.')).toBe(true);
    held.open();

    expect((await turn.outcome).reply).toBe('re: In French.');
    expect(roles(await agent.sessions.messages(turn.sessionId))).toEqual(['user', 'assistant', 'user', 'assistant']);
    expect(turn.steer('Too late.')).toBe(false);
  });

  test('before the start, or during a tool, is seen at the next step', async () => {
    const { runtime, mock } = await startFleet({ script: ['first', { toolCalls: [{ name: 'any' }] }, 'done'] });
    const agent = runtime.agent({ id: 'a', concurrency: 1, tools: [simpleTool('any', () => turn.steer('during'))] });
    agent.tell('ahead');
    const turn = agent.turn('go');
    turn.steer('before');
    expect((await collect(turn)).map(({ type }) => type)).toEqual(['tool-call', 'tool-result', 'text', 'done']);

    expect(mock.requests.map(({ lastUserText }) => lastUserText)).toEqual(['ahead', 'before', 'during']);
    assertSendable(mock.requests[2].body.messages);
  });

  test('that was accepted is always answered, however close to the end it came', async () => {
    const { runtime } = await startFleet();
    const agent = runtime.agent({ id: 'a' });
    const races = Array.from({ length: 60 }, async (_, n) => {
      const turn = agent.turn('go');
      await turn[Symbol.asyncIterator]().next();
      if (n % 3) await new Promise(n % 3 === 1 ? setImmediate : (resolve) => setTimeout(resolve, 1));
      const isAccepted = turn.steer('more');
      expect((await turn.outcome).reply).toBe(isAccepted ? 're: more' : 're: go');
    });
    await Promise.all(races);
  });
});
