import { afterAll, beforeAll, expect, test } from 'vitest';
import { startLlama } from '../support/llama.js';
import { runNode } from '../support/process.js';

let llama: Awaited<ReturnType<typeof startLlama>>;
beforeAll(async () => {
  llama = await startLlama({ contextTokens: 32_768 });
});
afterAll(() => llama?.close());

async function load(flags: string) {
  const common = `--base-url ${llama.baseUrl} --model tiny --seed 1 --input-tokens 24 --json`;
  const { status, stdout, stderr } = await runNode(['dist/cli.js', 'load', ...`${common} ${flags}`.split(' ')]);
  expect(stderr).not.toContain('rookery:');
  return { status, ...JSON.parse(stdout) };
}

test(`times a real stream, and takes the server's own token counts`, async () => {
  const report = await load('--rate 20 --requests 8 --output-tokens 16 --extra-body {"ignore_eos":true,"seed":1}');
  expect(report).toMatchObject({ status: 0, sent: 8, ok: 8, calls: { outputTokens: { min: 16, max: 16 } } });
  expect(report.usage.estimated).toBeUndefined();
  expect(report.tpotMs.count).toBeGreaterThan(0);
  expect(report.latencyMs.p50).toBeGreaterThan(report.ttftMs.p50);
});

test.each(['native', 'text'])('conversations with %s tool rounds grow, and use the cache', async (mode) => {
  const traffic = `--turns 2 --tool-calls 2 --tool-mode ${mode} --tool-result-tokens 8 --output-tokens 64`;
  const report = await load(`--concurrency 2 --requests 4 ${traffic}`);
  const { byModel, asText } = report.toolRounds;
  expect(report).toMatchObject({ status: 0, ok: 4, errors: [] });
  expect(byModel + asText).toBeGreaterThanOrEqual(8);
  expect(byModel > 0).toBe(mode === 'native');
  expect(report.byTurn[1].meanInputTokens).toBeGreaterThan(report.byTurn[0].meanInputTokens);
  expect(report.usage.cachedInputTokens).toBeGreaterThan(0);
});
