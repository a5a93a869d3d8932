import { Access, Workspace } from 'rookery';
import { MemoryStore } from 'rookery/testing';
import { describe, expect, test, vi } from 'vitest';
import { assertSendable, collect, failure, simpleTool, startFleet, textOf } from '../support/fleet.js';

const WINDOW = 2000;
const filler = (length) => 'lorem ipsum '.repeat(length / 12);
const isSummary = ({ body }) => body.messages[0].content.startsWith('Summarise the conversation');

/** A strict server with a small window. Its summaries keep every `fact-N` that they were shown. */
function smallModel(answer, { namesWindow = true, charactersAToken = 4 } = {}) {
  const overflows = [];
  const script = (request) => {
    const text = JSON.stringify(request.body.messages);
    const inputTokens = Math.ceil(text.length / charactersAToken);
    assertSendable(request.body.messages);
    if (inputTokens > WINDOW) {
      overflows.push(request);
      const message = namesWindow
        ? `This model's maximum context length is ${WINDOW} tokens.`
        : 'The prompt is too long.';
      return { status: 400, body: { error: { message } } };
    }
    const reply = isSummary(request) ? { text: `Facts: ${[...new Set(text.match(/fact-\d+/g))]}` } : answer(request);
    return { ...reply, usage: { inputTokens, outputTokens: 10 } };
  };
  return { script, overflows };
}

async function chat(agent, turns) {
  for (let n = 0; n < turns; n++) await agent.run(`fact-${n} ${filler(600)}`, { session: 's' });
}

describe('a long conversation', () => {
  test.each([
    ['is compacted before a window that is configured fills', { contextTokens: WINDOW }, {}, 0],
    ['in a dense script is too', { contextTokens: WINDOW }, { charactersAToken: 1.5 }, 0],
    ['overflows once where the error names the window', {}, {}, 1],
    ['goes on where it does not', {}, { namesWindow: false }, expect.any(Number)],
  ])('%s', async (_, provider, server, overflowCount) => {
    const { script, overflows } = smallModel(() => ({ text: 'noted' }), server);
    const { runtime, mock } = await startFleet({ script, provider, workers: 1 });
    const agent = runtime.agent({ id: 'a', systemPrompt: 'Remember.' });
    await chat(agent, 40);

    expect(overflows.length).toEqual(overflowCount);
    expect(new Set(JSON.stringify(mock.requests.at(-1).body).match(/fact-\d+/g)).size).toBe(40);
    expect(mock.requests.filter(isSummary).length).toBeLessThan(40);
    const stored = await agent.sessions.messages('s');
    expect(stored.map(({ content }) => content.split(' ')[0])).toEqual(
      Array.from({ length: 40 }, (_, n) => [`fact-${n}`, 'noted']).flat(),
    );
  });

  test('keeps its request prefix byte for byte, except at a compaction', async () => {
    const { script } = smallModel(({ toolResults }) =>
      toolResults.length ? { text: 'ok' } : { toolCalls: [{ name: 'look', id: 'same' }] },
    );
    const { runtime, mock } = await startFleet({ script, provider: { contextTokens: WINDOW } });
    await chat(runtime.agent({ id: 'a', systemPrompt: 'p', tools: [simpleTool('look', () => 'seen')] }), 20);

    const breaks = mock.requests.filter((request, at) => {
      const before = mock.requests[at - 1];
      if (!before || isSummary(before) || isSummary(request)) return false;
      return !JSON.stringify(request.body.messages).startsWith(JSON.stringify(before.body.messages).slice(0, -1));
    });
    expect(mock.requests.some(isSummary)).toBe(true);
    expect(breaks).toEqual([]);
  });

  test('loads only its window, also after a restart and an append', async () => {
    const store = new MemoryStore();
    const { script } = smallModel(() => ({ text: 'noted' }));
    const open = () =>
      startFleet({ script, provider: { contextTokens: WINDOW }, workspace: Workspace.stateless(store) });
    const first = await open();
    const before = first.runtime.agent({ id: 'a' });
    await chat(before, 100);
    await before.sessions.append('s', { role: 'assistant', content: 'fact-100' });
    await first.runtime.close();

    const { runtime, mock } = await open();
    const read = vi.spyOn(store, 'read');
    await runtime.agent({ id: 'a' }).run('And now?', { session: 's' });
    const slices = await Promise.all(read.mock.results.map(({ value }) => value));
    expect(slices.flatMap(({ records }) => records).length).toBeLessThan(15);
    expect(new Set(JSON.stringify(mock.requests.at(-1).body).match(/fact-\d+/g)).size).toBe(101);
  });

  test('counts its summaries in usage, and keeps them out of the stream and the steps', async () => {
    const { script } = smallModel(() => ({ text: 'noted' }));
    const { runtime } = await startFleet({ script, provider: { contextTokens: WINDOW } });
    const agent = runtime.agent({ id: 'a' });
    await agent.sessions.append('s', [
      { role: 'user', content: filler(9000) },
      { role: 'assistant', content: 'ok' },
    ]);
    const turn = agent.turn('go', { session: 's' });

    expect(textOf(await collect(turn))).toBe('noted');
    const { steps, usage } = await turn.outcome;
    expect(steps).toHaveLength(1);
    expect(usage.outputTokens).toBeGreaterThan(10);
  });
});

describe('one long turn', () => {
  test.each(['read', 'write'])('of %s calls keeps its task, and never parts a call from its result', async (effect) => {
    let calls = 0;
    const next = () => ({ name: 'page', input: { n: calls++ } });
    const { script, overflows } = smallModel(() => (calls < 40 ? { toolCalls: [next(), next()] } : { text: 'done' }));
    const { runtime, mock } = await startFleet({ script, provider: { contextTokens: WINDOW } });
    const tools = [simpleTool('page', ({ n }) => `fact-${n} ${filler(360)}`, { effect })];
    const agent = runtime.agent({ id: 'a', tools, access: Access.full() });

    expect((await agent.run('The task.', { session: 's' })).reply).toBe('done');
    expect(overflows).toEqual([]);
    expect(mock.requests.at(-1).lastUserText).toBe('The task.');
    expect(new Set(JSON.stringify(mock.requests.at(-1).body).match(/fact-\d+/g)).size).toBe(40);
    expect(await agent.sessions.messages('s')).toHaveLength(62);
  });

  test.each([[true], [false]])(
    'clips a result that is larger than the window, and stores it whole (window named: %s)',
    async (namesWindow) => {
      const answer = ({ toolResults }) => (toolResults.length ? { text: 'done' } : { toolCalls: [{ name: 'dump' }] });
      const { runtime, mock } = await startFleet({ script: smallModel(answer, { namesWindow }).script });
      const agent = runtime.agent({ id: 'a', tools: [simpleTool('dump', () => filler(60_000))] });
      await agent.run('go', { session: 's' });

      expect(mock.requests.at(-1).toolResults[0]).toMatch(/Clipped/);
      expect((await agent.sessions.messages('s'))[2].content).toHaveLength(60_000);
    },
  );
});

test.each([[true], [false]])(
  'a message too long for the window fails, is never resent as it was, and harms nothing (window named: %s)',
  async (namesWindow) => {
    const { runtime, mock } = await startFleet({
      script: smallModel(() => ({ text: 'noted' }), { namesWindow }).script,
    });
    const agent = runtime.agent({ id: 'a' });
    await agent.run('first', { session: 's' });

    expect((await failure(agent.run(filler(60_000), { session: 's' }))).code).toBe('CONTEXT_OVERFLOW');
    expect(new Set(mock.requests.map(({ body }) => JSON.stringify(body))).size).toBe(mock.requests.length);
    await agent.run('second', { session: 's' });
    expect(mock.requests.at(-1).body.messages.map(({ content }) => content)).toEqual(['first', 'noted', 'second']);
  },
);

test('a session of large images goes on past what one read can load, and can be read back whole', async () => {
  const { runtime } = await startFleet({ script: ['seen'], mock: { record: false } });
  const agent = runtime.agent({ id: 'a' });
  const image = { type: 'image', url: `data:image/png;base64,${'A'.repeat(24 * 2 ** 20)}` };
  for (let n = 0; n < 7; n++) await agent.run([image], { session: 's' });
  expect(await agent.sessions.messages('s')).toHaveLength(14);
});

test.each([
  ['refuses', 'I cannot.'],
  ['says nothing', { text: '', finishReason: 'length' }],
  ['is refused', { status: 400 }],
])('where the model %s in place of a summary, excerpts keep the conversation', async (_, summary) => {
  const { runtime, mock } = await startFleet({
    script: (request) => (isSummary(request) ? summary : 'ok'),
    provider: { contextTokens: 8000 },
  });
  const agent = runtime.agent({ id: 'a' });
  await agent.sessions.append('s', [
    { role: 'user', content: `fact-1 ${filler(24_000)}` },
    { role: 'assistant', content: 'ok' },
  ]);
  await agent.run('go on', { session: 's' });
  expect(mock.requests.at(-1).body.messages[0].content).toMatch(/summary of it.*fact-1/s);
});

test("a repair does not push the turn's own message out of the window", async () => {
  const { script } = smallModel(({ index }) => ({ text: index === 0 ? filler(7200) : '1' }));
  const { runtime, mock } = await startFleet({ script, provider: { contextTokens: WINDOW } });
  await runtime.agent({ id: 'a' }).run('The task.', { output: { type: 'number' } });
  expect(mock.requests.at(-1).body.messages).toContainEqual({ role: 'user', content: 'The task.' });
});
