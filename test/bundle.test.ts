import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { appFolder, runNode, tempFolder } from './support/process.js';

test.each(['esm', 'cjs'])('an app that bundles the package as %s is told to mark it external', async (format) => {
  const outfile = join(tempFolder(), format === 'esm' ? 'app.mjs' : 'app.cjs');
  const contents = `import { Runtime } from 'rookery'; Runtime.start().catch(({ message }) => console.log(message));`;
  buildSync({
    stdin: { contents, resolveDir: '.' },
    bundle: true,
    platform: 'node',
    format,
    outfile,
    logLevel: 'error',
  });
  expect((await runNode([outfile])).stdout).toContain("mark 'rookery' as external");
});

test.each(['esm', 'cjs'])('an app bundled as %s, with the package external, streams a turn', async (format) => {
  const outfile = join(appFolder(), format === 'esm' ? 'app.mjs' : 'app.cjs');
  const contents = `import { Harness } from 'rookery';
    import { startMock } from 'rookery/testing';
    startMock({ script: ['Bundled.'] }).then(async (mock) => {
      const harness = await Harness.start({ provider: mock.provider() });
      console.log(await harness.turn('hi').toResponse().text());
      await Promise.all([harness.close(), mock.close()]);
    });`;
  buildSync({ stdin: { contents }, bundle: true, platform: 'node', format, outfile, external: ['rookery'] });
  expect(await runNode([outfile])).toMatchObject({ status: 0, stdout: expect.stringContaining('"reply":"Bundled."') });
});
