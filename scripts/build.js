import { readdirSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });

const common = {
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  packages: 'external',
  logLevel: 'warning',
};

await Promise.all([
  // Chunks stay beside the entry points, so `./workers/` resolves from any of them.
  build({
    ...common,
    entryPoints: {
      index: 'src/index.ts',
      testing: 'src/testing/index.ts',
      load: 'src/load/index.ts',
      batch: 'src/batch/index.ts',
      cli: 'src/cli/main.ts',
    },
    outdir: 'dist',
  }),
  // One bundle for each thread: a thread starts faster the fewer files it loads.
  ...readdirSync('workers').map((file) =>
    build({ ...common, entryPoints: [`workers/${file}`], outdir: 'dist/workers' }),
  ),
]);
