import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startMock } from 'rookery/testing';
import { expect, test } from 'vitest';
import { appFolder, runNode } from '../support/process.js';

const recipe = /```js\n(\/\/ fleet\.js\n.*?)```/s.exec(readFileSync('docs/embedding.md', 'utf8'))[1];

test(`the manual's recipe keeps one runtime and its turns across a reload, and takes up an edit`, async () => {
  await using mock = await startMock({ script: ({ body }) => body.messages[0].content });
  const folder = appFolder();
  writeFileSync(join(folder, 'before.mjs'), recipe);
  writeFileSync(join(folder, 'after.mjs'), recipe.replace('briefly', 'at length'));
  writeFileSync(
    join(folder, 'app.mjs'),
    `const before = await import('./before.mjs');
    const [agent] = await Promise.all([before.agentFor('a'), before.agentFor('b')]);
    const running = agent.run('one', { session: 's' });

    const after = await import('./after.mjs');
    const reloaded = await after.agentFor('a');
    const outcomes = [await running, await reloaded.run('two', { session: 's' })];
    const { length } = await reloaded.sessions.messages('s');
    console.log(JSON.stringify([reloaded === agent, length, ...outcomes.map(({ reply }) => reply)]));`,
  );
  const { stdout, ...rest } = await runNode([join(folder, 'app.mjs')], { env: { MODEL_URL: mock.baseUrl } });
  expect(rest).toEqual({ status: 0, stderr: '' });
  expect(JSON.parse(stdout)).toEqual([true, 4, 'Help a briefly.', 'Help a at length.']);
});
