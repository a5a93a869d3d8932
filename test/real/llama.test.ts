import { Provider, Runtime } from 'rookery';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { collect, failure, simpleTool, textOf } from '../support/fleet.js';
import { startLlama } from '../support/llama.js';
import { runNode } from '../support/process.js';

let llama: Awaited<ReturnType<typeof startLlama>>;
let runtime: Runtime;
let made = 0;
beforeAll(async () => {
  llama = await startLlama();
  runtime = await Runtime.start({ workers: 1 });
});
afterAll(async () => {
  await runtime?.close({ drainMs: 0 });
  await llama?.close();
});

const colours = ['red', 'blue'];
const choice = {
  type: 'object',
  properties: { colour: { enum: colours } },
  required: ['colour'],
  additionalProperties: false,
};

function agentOn(kind, options = {}) {
  const provider = Provider[kind]({ baseUrl: llama.baseUrl, model: 'tiny', maxRetries: 0 });
  return runtime.agent({ id: `agent-${made++}`, provider, ...options });
}

describe.each(['openaiCompatible', 'openaiResponses'])('%s', (kind) => {
  test('streams text, and counts its tokens', async () => {
    const turn = agentOn(kind).turn('Hello.', { maxOutputTokens: 16, extraBody: { seed: 1 } });
    const streamed = textOf(await collect(turn));
    const { reply, usage } = await turn.outcome;
    expect(reply).not.toBe('');
    expect(streamed).toBe(reply);
    expect(usage.inputTokens).toBeGreaterThan(0);
    expect(usage.outputTokens).toBeLessThanOrEqual(16);
    expect(usage.estimated).toBeUndefined();
  });

  test('runs a tool, and takes the call back in a later turn', async () => {
    const painted: string[] = [];
    const paint = simpleTool('paint', ({ colour }) => painted.push(colour), { input: choice });
    const agent = agentOn(kind, { tools: [paint], maxSteps: 2 });
    let session = '';
    // The model calls a tool on most seeds, and may well go on calling it.
    for (let seed = 1; seed <= 20 && painted.length === 0; seed++) {
      session = `seed-${seed}`;
      const turn = agent.run('Paint.', { session, toolChoice: 'required', maxOutputTokens: 300, extraBody: { seed } });
      await turn.catch(({ code }) => expect(['STEP_LIMIT', 'PROVIDER_ERROR']).toContain(code));
    }
    expect(colours).toContain(painted[0]);
    expect(await agent.sessions.messages(session)).toContainEqual(expect.objectContaining({ role: 'tool' }));
    const next = await agent.run('Thanks.', {
      session,
      toolChoice: 'none',
      maxOutputTokens: 8,
      extraBody: { seed: 1 },
    });
    expect(next.usage.outputTokens).toBeGreaterThan(0);
  });

  test('reports an overflow', async () => {
    const error = await failure(agentOn(kind).run('word '.repeat(10_000), { maxOutputTokens: 8 }));
    expect(error.code).toBe('CONTEXT_OVERFLOW');
  });
});

test('output is held to its schema', async () => {
  const { output } = await agentOn('openaiCompatible').run('Pick.', { output: choice, seed: 1, maxOutputTokens: 300 });
  expect(colours).toContain(output.colour);
});

test('a conversation goes on well past the window, which it learns from the first overflow', async () => {
  const agent = agentOn('openaiCompatible');
  const outcomes = [];
  for (let seed = 1; seed <= 12; seed++) {
    outcomes.push(await agent.run('word '.repeat(200), { session: 's', seed, maxOutputTokens: 8 }));
  }
  const inputs = outcomes.map(({ steps }) => steps[0].usage.inputTokens);
  expect(inputs.some((tokens, at) => tokens < inputs[at - 1])).toBe(true);
  expect(await agent.sessions.messages('s')).toHaveLength(24);
});

test('npm start runs against it', async () => {
  const options = `--base-url ${llama.baseUrl} --model tiny --agents 20 --max-output-tokens 24`;
  const { status, stdout } = await runNode(['examples/support-tickets/fleet.js', ...options.split(' ')]);
  expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringContaining('20 of 20') });
});
