// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is how the file names a variable
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startMock } from 'rookery/testing';
import { expect, onTestFinished, test } from 'vitest';
import { runNode, tempFolder } from '../support/process.js';

function runWith(lines, args = [], env = {}) {
  const file = join(tempFolder(), 'rookery.yaml');
  writeFileSync(file, lines.join('\n'));
  return runNode(['dist/cli.js', 'run', 'Hi', '--config', file, ...args], { env });
}

test('the default provider, its key and its fallback are used, and flags choose others', async () => {
  const mock = await startMock({ script: ({ body }) => (body.model === 'down' ? { status: 500 } : body.model) });
  onTestFinished(() => mock.close());
  const lines = [
    'provider: main',
    'providers:',
    '  main:',
    '    baseUrl: ${URL}',
    '    model: down',
    '    apiKey: ${KEY}',
    '    maxRetries: 0',
    '    fallbacks: [spare]',
    `  spare: { baseUrl: "${mock.baseUrl}", model: small }`,
  ];
  const env = { URL: mock.baseUrl, KEY: 'a: #b', ROOKERY_API_KEY: 'not for these' };
  expect((await runWith(lines, [], env)).stdout).toBe('small\n');
  expect(mock.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer a: #b', undefined]);
  expect((await runWith(lines, ['--provider', 'spare', '--model', 'big'])).stdout).toBe('big\n');
});

const MAIN = ['providers:', '  main:', '    baseUrl: http://127.0.0.1:1/v1', '    model: m'];

test.each([
  [['provders: {}'], "line 1: unknown option 'provders'. Did you mean 'providers'?"],
  [[...MAIN, '    apikey: sk-secret'], "line 5: unknown option 'apikey'. Did you mean 'apiKey'?"],
  [[...MAIN, '    rateLimit:', '      requestPerMinute: 1'], "line 6: unknown option 'requestPerMinute'. Did you"],
  [[...MAIN, '    maxRetries: sk-secret'], "line 5: 'maxRetries' must be"],
  [[...MAIN, '    type: azur'], "line 5: there is no type 'azur'. Did you mean 'azure'?"],
  [[...MAIN, '    apiKey: ${MISSING}'], 'line 5: the environment variable MISSING is not set'],
  [[...MAIN, '    fallbacks: [main]'], 'line 5: fallbacks go in a circle'],
  [[...MAIN, 'provider: mian'], "line 5: there is no provider 'mian'. Did you mean 'main'?"],
  [[...MAIN, '    apiKey: sk-secret: x'], 'line 5: this is not valid YAML'],
  [MAIN.slice(0, 3), "line 2: 'model' is required"],
])('mistake %# is reported with its line, and no secret', async (lines, problem) => {
  const { status, stderr } = await runWith(lines);
  expect(stderr).toContain(`rookery.yaml, ${problem}`);
  expect(stderr).not.toContain('sk-secret');
  expect(status).toBe(2);
});
