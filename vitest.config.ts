import { defineConfig } from 'vitest/config';

// Tests import the built package, as users do: worker threads cannot load TypeScript.
const shared = {
  execArgv: ['--require', './test/support/shard-faults.cjs', '--require', './test/support/store-faults.cjs'],
  testTimeout: 60_000,
  hookTimeout: 60_000,
  server: { deps: { external: [/\/dist\//] } },
};

export default defineConfig({
  test: {
    projects: [
      { test: { ...shared, name: 'default', include: ['test/**/*.test.ts'], exclude: ['test/real/**'] } },
      { test: { ...shared, name: 'real', include: ['test/real/**/*.test.ts'] } },
    ],
  },
});
