import { Provider, Runtime } from 'rookery';
import { startMock } from 'rookery/testing';
import { afterAll, beforeAll, onTestFinished } from 'vitest';

export const DONE = 'data: [DONE]\n\n';
export const frame = (value) => `data: ${JSON.stringify(value)}\n\n`;
export const delta = (delta, finish_reason?) => frame({ choices: [{ index: 0, delta, finish_reason }] });
export const text = (content, finishReason?) => delta({ content }, finishReason);
export const callDelta = ({ name, args, ...call }, finishReason?) =>
  delta({ tool_calls: [{ ...call, function: { name, arguments: args } }] }, finishReason);
export const STOP = delta({}, 'stop');
export const stream = (...frames) => ({ raw: [...frames, STOP, DONE] });
export const refusal = (message, fields = {}, status = 400) => ({ status, body: { error: { message, ...fields } } });

/** One runtime for a whole file. The function returned gives a test its own mock, and an agent that talks to it. */
export function useRuntime() {
  let runtime: Runtime;
  let made = 0;
  beforeAll(async () => {
    runtime = await Runtime.start({ workers: 1 });
  });
  afterAll(() => runtime.close({ drainMs: 0 }));

  return async (script, { kind = 'openaiCompatible', provider = {}, ...options } = {}) => {
    const mock = await startMock({ script });
    onTestFinished(() => mock.close());
    // A new model each time, since a port can be reused and what was learnt of its server is remembered.
    const id = `agent-${made++}`;
    const settings = { baseUrl: mock.baseUrl, model: id, maxRetries: 0, rateLimit: false };
    const own = typeof provider === 'function' ? provider(mock) : provider;
    const agent = runtime.agent({ id, provider: Provider[kind]({ ...settings, ...own }), ...options });
    return { mock, agent, runtime, sent: (at) => mock.requests.at(at).body };
  };
}
