import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { runNode, tempFolder } from './support/process.js';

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
