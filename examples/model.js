import { parseArgs } from 'node:util';
import { Provider } from 'rookery';
import { startMock } from 'rookery/testing';

const { values } = parseArgs({
  options: { 'base-url': { type: 'string' }, model: { type: 'string', default: 'mock' } },
});
const mock = values['base-url'] ? undefined : await startMock({ chunkDelayMs: 10 });

/** The examples' model: the built-in mock, unless `--base-url` and `--model` name a real one. */
export const provider = Provider.openaiCompatible({
  baseUrl: values['base-url'] ?? mock?.baseUrl ?? '',
  model: values.model,
  apiKey: process.env.ROOKERY_API_KEY || undefined,
});

export async function stopModel() {
  await mock?.close();
}
