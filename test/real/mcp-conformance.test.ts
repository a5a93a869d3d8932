import { execFile, execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';

// The suite's other client scenarios are for OAuth and elicitation, which Rookery does not offer.
const SCENARIOS = ['initialize', 'tools_call', 'sse-retry'];
const SUITE = 'node_modules/@modelcontextprotocol/conformance/dist/index.js';

let node24 = '';
beforeAll(() => {
  node24 = join(execFileSync('scripts/tool.sh', ['node24'], { encoding: 'utf8' }).trim(), 'node');
}, 600_000);

test.each(SCENARIOS)('the MCP conformance scenario %s passes', async (scenario) => {
  const client = `${process.execPath} test/real/mcp-client.js`;
  const args = [SUITE, 'client', '--scenario', scenario, '--command', client];
  const { stdout, stderr } = await promisify(execFile)(node24, args);
  expect(stdout + stderr).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
});
