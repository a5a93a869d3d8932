import { loadTest } from 'rookery/load';
import { startMock } from 'rookery/testing';
import { onTestFinished } from 'vitest';

export const REPLY = { text: ['one', ' two', ' three'], usage: { inputTokens: 10, outputTokens: 3 } };

/** A mock, and `run`, which sends it a load test. */
export async function startTarget(script = [REPLY], mockOptions = {}) {
  const mock = await startMock({ script, ...mockOptions });
  onTestFinished(() => mock.close());
  const base = { provider: { baseUrl: mock.baseUrl, model: 'mock' }, workers: 1, outputTokens: 3 };
  return { mock, base, run: (options) => loadTest({ ...base, ...options }) };
}

export const messagesSeen = (mock) => mock.requests.map(({ lastUserText }) => lastUserText);
