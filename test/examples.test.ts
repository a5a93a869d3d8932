import { expect, test } from 'vitest';
import { runNode } from './support/process.js';

test.each([
  ['one-agent', /shipped.*\n2 model calls/s],
  ['two-agents', /^writer: .*crash.*\neditor: .*crash/s],
  ['sessions', /^user: My order is A-1042.\nassistant: .*\nuser: Which order was it\?\nassistant: /],
  ['relay', /^10000 of 10000 agents heard the news, in 10000 turns/],
  ['streaming', /rooks nest.*\nFirst token after [\d.]+ ms/s],
])('the %s example runs', async (name, output) => {
  expect(await runNode([`examples/${name}.js`])).toEqual({
    status: 0,
    stdout: expect.stringMatching(output),
    stderr: '',
  });
});

test('npm start runs 1,000 agents on the mock, and says so', async () => {
  const { status, stdout, stderr } = await runNode(['examples/support-tickets/fleet.js']);
  expect(status).toBe(0);
  expect(stdout).toMatch(/built-in mock.*held at the depot.*1000 of 1000.*turns a second.*latency.*KiB an agent/s);
  expect(stderr).toContain('] 1000/1000');
});
