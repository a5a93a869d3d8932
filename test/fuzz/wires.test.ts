import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { simpleTool } from '../support/fleet.js';
import {
  awkwardText,
  between,
  cut,
  damaged,
  forAll,
  madeOf,
  oneOf,
  pieceSizes,
  refusalOf,
  SLIP,
} from '../support/fuzz.js';
import { DONE, frame, useRuntime } from '../support/wire.js';

const serve = useRuntime();
const tools = [simpleTool('get', () => 'got')];

/** Each gives the events in which a server would say this text and make these calls. */
const WIRES = {
  openaiCompatible(text, calls, sizes) {
    const delta = (delta, finish_reason?) => ({ choices: [{ index: 0, delta, finish_reason }] });
    return [
      ...cut(text, sizes).map((content) => delta({ content })),
      ...calls.flatMap((args, index) => [
        delta({ tool_calls: [{ index, id: `c${index}`, function: { name: 'get', arguments: '' } }] }),
        ...cut(args, sizes).map((piece) => delta({ tool_calls: [{ index, function: { arguments: piece } }] })),
      ]),
      { ...delta({}, 'stop'), usage: { prompt_tokens: 7, completion_tokens: 2 } },
    ];
  },
  openaiResponses(text, calls, sizes) {
    const event = (type, fields) => ({ type: `response.${type}`, ...fields });
    const message = { type: 'message', content: [{ type: 'output_text', text }] };
    const items = calls.map((args, at) => ({ type: 'function_call', call_id: `c${at}`, name: 'get', arguments: args }));
    return [
      ...cut(text, sizes).map((delta) => event('output_text.delta', { delta })),
      event('output_item.done', { output_index: 0, item: message }),
      ...items.flatMap((item, at) => [
        event('output_item.added', { output_index: at + 1, item: { ...item, arguments: '' } }),
        ...cut(item.arguments, sizes).map((delta) =>
          event('function_call_arguments.delta', { output_index: at + 1, delta }),
        ),
        event('output_item.done', { output_index: at + 1, item }),
      ]),
      event('completed', { response: { output: [message, ...items], usage: { input_tokens: 7, output_tokens: 2 } } }),
    ];
  },
};

/** `run` has the server send these packets, and then a plain reply to any later request. */
async function startWire(kind) {
  const queued = [];
  const ending = { raw: WIRES[kind]('end', [], [9]).map(frame) };
  const { agent } = await serve(() => queued.shift() ?? ending, { kind, tools });
  const run = (raw) => {
    queued[0] = { raw };
    return agent.run('go');
  };
  return { agent, run };
}

const kinds = Object.keys(WIRES);
const words = awkwardText.map((text) => `x${text}`);
const calls = fc.array(
  awkwardText.map((text) => JSON.stringify({ text })),
  { maxLength: 3 },
);

test.each(kinds)('%s: any reply is read as it was written, however deltas and packets cut it', async (kind) => {
  const { agent, run } = await startWire(kind);
  await forAll(60, words, calls, pieceSizes(9), pieceSizes(300), async (text, args, deltas, packets) => {
    const { sessionId } = await run(cut(Buffer.from(WIRES[kind](text, args, deltas).map(frame).join('')), packets));
    const [, { content, toolCalls = [] }] = await agent.sessions.messages(sessionId);
    expect([content, toolCalls.map((call) => call.arguments)]).toEqual([text, args]);
  });
});

test.each(kinds)('%s: a stream that breaks off anywhere is never taken for a reply', async (kind) => {
  const { run } = await startWire(kind);
  await forAll(60, words, calls, fc.nat(), async (text, args, place) => {
    const whole = Buffer.from(WIRES[kind](text, args, [4]).map(frame).join('').trimEnd());
    expect(await refusalOf(() => run([whole.subarray(0, place % whole.length)]))).toMatchObject({
      code: 'PROVIDER_ERROR',
    });
  });
});

test.each(kinds)('%s: a damaged event gives a sound outcome, or is blamed on the server', async (kind) => {
  const { run } = await startWire(kind);
  await forAll(150, damaged(WIRES[kind]('hi', ['{"a":1}'], [9])), async (events) => {
    const { code, message, reply, usage } = await run([...events.map(frame), DONE]).catch((error) => error);
    if (code) return void expect([code, message]).toEqual(['PROVIDER_ERROR', expect.not.stringMatching(SLIP)]);
    expect(reply).toBeTypeOf('string');
    for (const count of [usage.inputTokens, usage.outputTokens])
      expect(Number.isSafeInteger(count) && count >= 0, count).toBe(true);
  });
});

const duration = (seconds) => `${Math.floor(seconds / 3600)}h${Math.floor(seconds / 60) % 60}m${seconds % 60}.0s`;
const fromNow = (seconds) => Date.now() + seconds * 1000;
const WAYS_TO_ASK_FOR_A_WAIT = [
  (seconds) => ({ headers: { 'retry-after': `${seconds}` } }),
  (seconds) => ({ headers: { 'retry-after-ms': `${seconds * 1000}`, 'retry-after': '1' } }),
  (seconds) => ({ headers: { 'retry-after': new Date(fromNow(seconds)).toUTCString() } }),
  (seconds) => ({ headers: { 'x-ratelimit-reset-tokens': duration(seconds) } }),
  (seconds) => ({ headers: { 'x-ratelimit-reset': `${fromNow(seconds)}` } }),
  (seconds) => ({ headers: { 'x-ratelimit-reset': `${Math.round(fromNow(seconds) / 1000)}` } }),
  (seconds) => ({ body: { error: { message: `Please try again in ${duration(seconds)}.` } } }),
  (seconds) => ({ body: { error: { message: 'Slow down.', details: [{ retryDelay: `${seconds}s` }] } } }),
];

/** Gives the function that says whether a turn means to try again after a refusal. It does not wait for that. */
async function startRefusing() {
  let refusal: object;
  const { agent } = await serve(() => refusal, { provider: { maxRetries: 1 } });
  return async (fields) => {
    refusal = { status: 429, ...fields };
    const turn = agent.turn('go', { session: false, onProgress: ({ type }) => type === 'retry' && turn.cancel() });
    const { code } = await refusalOf(() => turn.outcome);
    expect(['CANCELLED', 'PROVIDER_ERROR']).toContain(code);
    return code === 'CANCELLED';
  };
}

test('a wait is accepted if and only if it is at most five minutes, however it is asked for', async () => {
  const retries = await startRefusing();
  const waits = fc.oneof(between(5, 298), between(330, 200_000));
  await forAll(80, oneOf(...WAYS_TO_ASK_FOR_A_WAIT), waits, async (ask, seconds) => {
    expect(await retries(ask(seconds))).toBe(seconds <= 300);
  });
});

test('a Retry-After that names no wait costs no retry', async () => {
  const retries = await startRefusing();
  await forAll(60, madeOf([...'.-+ ,:e', 'ms', 's', 'NaN', 'Infinity', 'soon', '0'], 5), async (value) => {
    expect(await retries({ headers: { 'retry-after': value } })).toBe(true);
  });
});
