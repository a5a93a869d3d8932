import { BroadcastChannel } from 'node:worker_threads';
import { UI_MESSAGE_STREAM_HEADERS } from 'ai';
import * as fc from 'fast-check';
import { Access } from 'rookery';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { failure, gate, simpleTool, startFleet } from '../../support/fleet.js';
import { chatWith, framesIn, LOOKS_LIKE_SSE, listen, partsOf } from './support.js';

const look = simpleTool('look', () => 'seven');
const pay = simpleTool('pay', () => 'paid', { effect: 'write' });
const call = (name, input = {}) => ({ toolCalls: [{ name, input }] });
const text = (words) => ({ type: 'text', text: words, state: 'done' });
const broken = (words) => ({ text: words, fault: 'eof' });

/** Sends a message from the SDK's own chat client, over HTTP. */
async function startChat(script, { agent: agentOptions, turn: turnOptions, ...options } = {}) {
  const { runtime } = await startFleet({ script, workers: 1 });
  const agent = runtime.agent({ id: 'a', access: Access.supervised(), tools: [look, pay], ...agentOptions });
  const turn = agent.turn('hi', turnOptions);
  const chat = chatWith({ api: await listen(() => turn.toResponse({ format: 'ai-sdk', ...options })) });
  return { agent, turn, chat, ended: chat.sendMessage({ text: 'hi' }) };
}

async function finishChat(script, options?) {
  const started = await startChat(script, options);
  await started.ended;
  return { ...started, parts: partsOf(started.chat) };
}

function partIn(chat, state) {
  return vi.waitUntil(() => partsOf(chat).find((part) => part.state === state), { timeout: 10_000, interval: 5 });
}

test('text, reasoning and tools become the parts of one message', async () => {
  const script = [{ reasoning: ['H', 'm.'], text: 'Looking.', ...call('look', { n: 1 }) }, LOOKS_LIKE_SSE];
  const { chat, turn } = await finishChat(script, { keepAliveMs: 1 });
  expect(chat.status).toBe('ready');
  expect(chat.lastMessage).toMatchObject({
    id: turn.id,
    metadata: { sessionId: turn.sessionId },
    parts: [
      { type: 'step-start' },
      { type: 'reasoning', text: 'Hm.', state: 'done' },
      text('Looking.'),
      { type: 'tool-look', state: 'output-available', input: { n: 1 }, output: 'seven', providerExecuted: true },
      { type: 'step-start' },
      text(LOOKS_LIKE_SSE),
    ],
  });
});

test('the response has the header and the ending of the protocol', async () => {
  const { runtime } = await startFleet({ script: [{ text: 'Cut', finishReason: 'length' }] });
  const response = runtime.agent({ id: 'a' }).turn('hi').toResponse({ format: 'ai-sdk' });
  const header = 'x-vercel-ai-ui-message-stream';
  expect(response.headers.get(header)).toBe(UI_MESSAGE_STREAM_HEADERS[header]);
  expect((await framesIn(response)).slice(-2)).toEqual([{ type: 'finish', finishReason: 'length' }, '[DONE]']);
});

test('text shows as it comes, and stays when the turn then fails', async () => {
  const { chat, turn, ended } = await startChat([{ text: 'So far', fault: 'stall' }]);
  await partIn(chat, 'streaming');
  turn.cancel();
  await ended;
  expect(chat.error.message).toBe('The reply could not be finished (CANCELLED).');
  expect(partsOf(chat)).toMatchObject([text('So far')]);
});

describe('an approval', () => {
  test.each([
    ['approve', {}, { state: 'output-available', output: 'paid' }],
    ['deny', {}, { state: 'output-denied' }],
    ['approve', { tools: false }, { state: 'output-available', output: null }],
  ])('shows while it waits, and then what came of %s, with %o', async (decision, options, result) => {
    const { agent, chat, ended } = await startChat([call('pay', { n: 1 }), 'Over.'], options);
    const { approval } = await partIn(chat, 'approval-requested');
    await agent.approvals.decide(approval.id, decision);
    await ended;
    expect(partsOf(chat)).toMatchObject([{ type: 'tool-pay', input: { n: 1 }, ...result }, text('Over.')]);
  });

  test(`of a sub-agent's call shows too, and does not wait for ever`, async () => {
    const script = [call('delegate', { agent: 'clerk', message: 'pay' }), call('pay'), 'Paid.', 'Over.'];
    const subagents = [{ id: 'clerk', description: 'Pays.' }];
    const { agent, chat, ended } = await startChat(script, { agent: { subagents } });
    await agent.approvals.decide((await partIn(chat, 'approval-requested')).approval.id, 'approve');
    await ended;
    expect(partsOf(chat)).toMatchObject([
      { type: 'tool-delegate', state: 'output-available' },
      { type: 'tool-pay', state: 'output-available', output: null },
      text('Over.'),
    ]);
  });
});

test('reasoning and tools can be left out', async () => {
  const { parts } = await finishChat([{ reasoning: 'Hm.', ...call('look') }, 'Ok'], { reasoning: false, tools: false });
  expect(parts).toMatchObject([text('Ok')]);
});

describe('a retry', () => {
  test('that says the same again goes on from where the text broke off', async () => {
    const { chat, parts } = await finishChat([broken('One two'), broken('One'), 'One two three']);
    expect(chat.status).toBe('ready');
    expect(parts).toMatchObject([text('One two three')]);
  });

  test.each([
    ['something else', 'Three'],
    ['less', 'One'],
    ['nothing, and calls a tool', call('look')],
  ])('that says %s ends in an error, with nothing doubled', async (_, second) => {
    const { chat, parts } = await finishChat([broken('One two'), second, 'Over.']);
    expect(chat.status).toBe('error');
    expect(parts).toMatchObject([text('One two')]);
  });

  test('that the stream cannot follow stops the turn, and tells the host why', async () => {
    const { turn } = await finishChat([broken('One'), { text: 'Two', fault: 'stall' }]);
    expect((await failure(turn.outcome)).message).toContain(`'onRetry'`);
  });

  test('leaves no trace with hold', async () => {
    const script = [{ text: 'Looking.', ...call('look') }, { reasoning: 'Hm.', ...broken('Void') }, 'Whole'];
    const { chat, parts } = await finishChat(script, { onRetry: 'hold' });
    expect(chat.status).toBe('ready');
    expect(parts).toMatchObject([text('Looking.'), { type: 'tool-look' }, text('Whole')]);
  });

  test('resets its step alone with reset', async () => {
    const { runtime } = await startFleet({ script: [call('look'), broken('Void'), 'Whole'] });
    const turn = runtime.agent({ id: 'a', tools: [look] }).turn('hi');
    const frames = await framesIn(turn.toResponse({ format: 'ai-sdk', onRetry: 'reset' }));
    expect(frames.slice(4, -3).map(({ type, delta }) => delta ?? type)).toEqual([
      ...['finish-step', 'start-step', 'text-start', 'Void'],
      ...['reset-step', 'text-start', 'Whole', 'text-end'],
    ]);
  });

  test('of an answer that does not fit its schema is never seen', async () => {
    const turn = { output: z.object({ n: z.number() }) };
    const { chat, parts } = await finishChat(['{"n":"x"}', '{"n":1}'], { agent: { tools: [] }, turn });
    expect(parts).toMatchObject([text('{"n":1}')]);
    expect(chat.lastMessage.metadata.output).toEqual({ n: 1 });
  });

  test.each([
    ['goes on if that step had no text', undefined, 'ready', ['Over.']],
    ['is an error if that step had text', 'Looking.', 'error', ['Looking.']],
  ])('from an earlier step, after a crash, %s', async (_, words, status, texts) => {
    const held = gate();
    const script = ({ toolResults }) => (toolResults.length ? held.passed : { text: words, ...call('look') });
    const { chat, ended } = await startChat(script);
    await partIn(chat, 'output-available');
    const channel = new BroadcastChannel('shard-faults');
    channel.postMessage('throw');
    channel.close();
    await vi.waitUntil(() => chat.error || partsOf(chat).filter(({ output }) => output).length === 2, 10_000);
    held.open('Over.');
    await ended;
    expect(chat.status).toBe(status);
    expect(partsOf(chat).flatMap((part) => part.text ?? [])).toEqual(texts);
  });

  test('never leaves a chat that ended well with any text but the reply', async () => {
    let replies = [];
    const { runtime } = await startFleet({ script: () => replies.shift() });
    const agent = runtime.agent({ id: 'a' });
    const words = fc.array(fc.constantFrom('a', 'b'), { minLength: 1, maxLength: 3 });
    const cases = await fc.sample(fc.tuple(words, words, fc.constantFrom('fail', 'hold')), { seed: 6, numRuns: 8 });
    for (const [first, second, onRetry] of cases) {
      replies = [broken(first), { text: second }];
      const chat = chatWith({ fetch: async () => agent.turn('hi').toResponse({ format: 'ai-sdk', onRetry }) });
      await chat.sendMessage({ text: 'hi' });
      const canFollow = onRetry === 'hold' || second.join('').startsWith(first.join(''));
      expect(chat.status).toBe(canFollow ? 'ready' : 'error');
      expect(partsOf(chat)).toMatchObject([text((canFollow ? second : first).join(''))]);
      await runtime.idle();
    }
  });
});
