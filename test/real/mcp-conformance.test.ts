import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

// The suite's other client scenarios are for OAuth and elicitation, which Rookery does not offer.
const SCENARIOS = ['initialize', 'tools_call', 'sse-retry'];
const SUITE = 'node_modules/@modelcontextprotocol/conformance/dist/index.js';

test.each(SCENARIOS)('the MCP conformance scenario %s passes', async (scenario) => {
  const client = `${process.execPath} test/real/mcp-client.js`;
  const args = [SUITE, 'client', '--scenario', scenario, '--command', client];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args);
  expect(stdout + stderr).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
});
