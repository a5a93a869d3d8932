import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readJsonl } from '../batch/support.js';
import { startLlama } from '../support/llama.js';
import { runNode, tempFolder } from '../support/process.js';

test('rookery batch on llama-server: structured rows, and one too long that fails alone', async () => {
  const llama = await startLlama();
  onTestFinished(() => llama.close());
  const folder = tempFolder();
  const [schema, out] = ['schema.json', 'out.jsonl'].map((name) => join(folder, name));
  const properties = { colour: { enum: ['red', 'blue'] } };
  writeFileSync(
    schema,
    JSON.stringify({ type: 'object', properties, required: ['colour'], additionalProperties: false }),
  );
  const args = ['dist/cli.js', 'batch', '-', '--base-url', llama.baseUrl, '--model', 'tiny', '--out', out];
  args.push('--prompt', 'The colour of {{thing}}?', '--schema', schema, '--temperature', '0', '--concurrency', '2');
  const input = ['thing', 'the sky', 'a rose '.repeat(10_000), 'the sea'].join('\n');

  expect(await runNode(args, { input })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('2 ok, 1 failed'),
  });
  const first = readJsonl(out);
  const answered = { status: 'ok', output: { colour: expect.stringMatching(/^(red|blue)$/) } };
  expect(first).toMatchObject([answered, { status: 'failed', error: { code: 'CONTEXT_OVERFLOW' } }, answered]);
  expect(first[0].usage.inputTokens).toBeGreaterThan(0);
  expect((await runNode(args, { input })).stderr).toContain('Resuming: 2');
});
