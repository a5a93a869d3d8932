import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runBatch } from 'rookery/batch';
import { startMock } from 'rookery/testing';
import { onTestFinished } from 'vitest';
import { echo } from '../support/fleet.js';
import { startNode, tempFolder } from '../support/process.js';

export const numbered = (count) => Array.from({ length: count }, (_, at) => ({ text: `row ${at + 1}` }));

export const toJsonl = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

export function readJsonl(path) {
  return readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

/** A folder and a mock, with ways to run a job on them through the library and through the command. */
export async function startJob(script = echo) {
  const mock = await startMock({ script });
  onTestFinished(() => mock.close());
  const folder = tempFolder();
  const path = (name) => join(folder, name);
  const out = path('out.jsonl');
  const defaults = { out, prompt: '{{text}}', provider: mock.provider({ maxRetries: 0 }) };
  const model = ['--base-url', mock.baseUrl, '--model', 'mock'];
  return {
    mock,
    path,
    out,
    file(name, content) {
      writeFileSync(path(name), content);
      return path(name);
    },
    run: (input, options = {}) => runBatch({ ...defaults, input, ...options }),
    start: (args, options?) => startNode(['dist/cli.js', 'batch', ...model, '--out', out, ...args], options),
    results: () => readJsonl(out),
    sent: () => mock.requests.map(({ lastUserText }) => lastUserText),
  };
}
