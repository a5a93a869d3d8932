import { setTimeout as sleep } from 'node:timers/promises';
import { Access } from 'rookery';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { failure, gate, holding, simpleTool, startFleet, textOf } from '../../support/fleet.js';
import { framesIn, LOOKS_LIKE_SSE, listen } from './support.js';

const lookingUp = [{ reasoning: 'Hm.', toolCalls: [{ name: 'look', input: { n: 1 } }] }, 'Found.'];
const look = simpleTool('look', () => 'seven');

test('a turn is sent as named events, and its outcome without providers or costs', async () => {
  const { runtime } = await startFleet({ script: lookingUp });
  const turn = runtime.agent({ id: 'a', tools: [look] }).turn('hi', { session: 'é 1' });
  const response = turn.toResponse({ headers: { 'X-Trace': 't', 'Cache-Control': 'private' } });
  expect(Object.fromEntries(response.headers)).toEqual({
    'content-type': 'text/event-stream; charset=utf-8',
    'cache-control': 'private',
    'x-accel-buffering': 'no',
    'x-trace': 't',
  });
  const call = { step: 0, toolCallId: expect.any(String), name: 'look' };
  expect(await framesIn(response)).toEqual(
    [
      { type: 'start', turnId: turn.id, sessionId: 'é 1' },
      { type: 'reasoning', step: 0, text: 'Hm.' },
      { type: 'tool-call', ...call, input: { n: 1 } },
      { type: 'tool-result', ...call, output: 'seven', isError: false, isDenied: false },
      { type: 'text', step: 1, text: 'Found.' },
      { type: 'done', outcome: { reply: 'Found.', finishReason: 'stop', sessionId: 'é 1' } },
    ].map((data) => ({ event: data.type, ...data })),
  );
});

test('reasoning and tools can be left out', async () => {
  const { runtime } = await startFleet({ script: lookingUp });
  const turn = runtime.agent({ id: 'a', tools: [look] }).turn('hi');
  const frames = await framesIn(turn.toResponse({ reasoning: false, tools: false }));
  expect(frames.map(({ type }) => type)).toEqual(['start', 'text', 'done']);
});

test('text that looks like framing stays text', async () => {
  const { runtime } = await startFleet({ script: [{ text: [...LOOKS_LIKE_SSE] }], mock: { chunkDelayMs: 1 } });
  const frames = await framesIn(runtime.agent({ id: 'a' }).turn('hi').toResponse());
  expect(textOf(frames)).toBe(LOOKS_LIKE_SSE);
  expect(frames.map(({ event }) => event).join()).toMatch(/^start(,text)+,done$/);
});

test('a retry names the step to discard, and an approval its call', async () => {
  const script = [{ text: 'Void', fault: 'eof' }, { toolCalls: [{ name: 'pay', input: { n: 1 } }] }, 'No.'];
  const { runtime } = await startFleet({ script });
  const tools = [simpleTool('pay', () => 'paid', { effect: 'write' })];
  const agent = runtime.agent({ id: 'a', tools, access: Access.supervised(), onApproval: () => 'deny' });
  const [, , retry, , approval, result] = await framesIn(agent.turn('hi').toResponse());
  expect(retry).toEqual({ event: 'retry', type: 'retry', step: 0 });
  expect(approval).toEqual({
    event: 'approval',
    type: 'approval',
    id: expect.any(String),
    tool: 'pay',
    input: { n: 1 },
    toolCallId: expect.any(String),
    expiresAt: expect.any(Number),
  });
  expect(result).toMatchObject({ isError: true, isDenied: true });
});

test.each(['sse', 'ai-sdk'])('as %s, no error of a tool or a provider names a host to the browser', async (format) => {
  const refusal = { status: 400, body: { error: { message: 'gpu-7.internal is full' } } };
  const { runtime } = await startFleet({ script: [{ toolCalls: [{ name: 'look', input: {} }] }, refusal] });
  const tools = [simpleTool('look', () => Promise.reject(new Error('db.internal refused')))];
  const turn = runtime.agent({ id: 'a', tools }).turn('hi');
  const body = await turn.toResponse({ format }).text();
  expect(body).toContain('The call failed.');
  expect(body).toContain('The reply could not be finished (PROVIDER_ERROR).');
  expect(body).not.toMatch(/internal|127\.0\.0\.1/);
  expect((await failure(turn.outcome)).message).toContain('gpu-7.internal');
});

test('errorMessage chooses what the browser is told, and may fail', async () => {
  const { runtime } = await startFleet({ script: [{ status: 400 }] });
  const agent = runtime.agent({ id: 'a' });
  const lastFrame = async (errorMessage) => (await framesIn(agent.turn('hi').toResponse({ errorMessage }))).at(-1);
  expect(await lastFrame(({ status }) => `Got ${status}`)).toMatchObject({
    code: 'PROVIDER_ERROR',
    message: 'Got 400',
  });

  const warned = vi.spyOn(process, 'emitWarning').mockImplementationOnce(() => {});
  expect((await lastFrame(() => JSON.parse('{'))).message).toBe('The reply could not be finished (PROVIDER_ERROR).');
  expect(warned).toHaveBeenCalledOnce();
  warned.mockRestore();
});

test.each(['sse', 'ai-sdk'])('as %s, a browser that disconnects cancels the turn', async (format) => {
  const { runtime, mock } = await startFleet({ script: [{ text: 'So far', fault: 'stall' }] });
  const turn = runtime.agent({ id: 'a' }).turn('hi');
  const { body } = await fetch(await listen(() => turn.toResponse({ format })));
  for await (const text of body.pipeThrough(new TextDecoderStream())) if (text.includes('So far')) break;
  expect((await failure(turn.outcome)).code).toBe('CANCELLED');
  await vi.waitFor(() => expect(mock.stats().aborted).toBe(1));
});

test('a body that is cancelled unread cancels the turn', async () => {
  const { runtime } = await startFleet({ script: holding(gate()) });
  const turn = runtime.agent({ id: 'a' }).turn('hold');
  await turn.toResponse().body.cancel();
  expect((await failure(turn.outcome)).code).toBe('CANCELLED');
});

test('a slow reader holds up nothing, and no frames or keep-alives pile up for it', async () => {
  const text = Array.from({ length: 200 }, (_, n) => `${n} `);
  const { runtime } = await startFleet({ script: [{ text }], mock: { chunkDelayMs: 1 } });
  const turn = runtime.agent({ id: 'a' }).turn('hi');
  const response = turn.toResponse({ keepAliveMs: 1 });
  await turn.outcome;
  const body = await response.text();
  expect(body.match(/^(event|):.*/gm)).toEqual(['event: start', 'event: text', 'event: done']);
  expect(textOf(await framesIn(new Response(body)))).toBe(text.join(''));
});

test('a silent stream sends keep-alives, and only as fast as they are read', async () => {
  const held = gate();
  const { runtime } = await startFleet({ script: holding(held) });
  const turn = runtime.agent({ id: 'a' }).turn('hold');
  const reader = turn.toResponse({ keepAliveMs: 2 }).body.getReader();
  const read = async () => new TextDecoder().decode((await reader.read()).value);
  await read();
  expect([await read(), await read()]).toEqual([': keep-alive\n\n', ': keep-alive\n\n']);
  await sleep(50);
  held.open();
  await turn.outcome;
  expect(await read()).toBe(': keep-alive\n\n');
  expect(await read()).toContain('re: hold');
});

test('an output that JSON cannot hold ends the stream with an error', async () => {
  const { runtime } = await startFleet({ script: ['{"n": 1}'] });
  const output = z.object({ n: z.number().transform(BigInt) });
  const frames = await framesIn(runtime.agent({ id: 'a' }).turn('hi', { output }).toResponse());
  expect(frames.at(-1)).toMatchObject({ type: 'error', code: 'INTERNAL' });
});

test('a bad option and a second reader are refused', async () => {
  const { runtime } = await startFleet();
  const turn = runtime.agent({ id: 'a' }).turn('hi');
  expect(() => turn.toResponse({ format: 'aisdk' })).toThrow(`'format' must be 'sse' or 'ai-sdk'`);
  const response = turn.toResponse();
  expect(() => turn.toResponse()).toThrow('already have a reader');
  expect(textOf(await framesIn(response))).toBe('re: hi');
});
