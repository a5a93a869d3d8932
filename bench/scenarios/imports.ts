import { execFileSync } from 'node:child_process';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import manifest from 'rookery/package.json' with { type: 'json' };
import { MiB, median } from '../harness/measure.ts';
import type { Scenario } from '../harness/scenario.ts';

/** In a fresh process that has imported `after`. */
function costOf(specifier: string, after: string): { ms: number; rssMiB: number } {
  const source = `await import('${after}');
    const [start, rss] = [performance.now(), process.memoryUsage.rss()];
    await import('${specifier}');
    console.log(JSON.stringify({ ms: performance.now() - start, rssMiB: (process.memoryUsage.rss() - rss) / ${MiB} }));`;
  const cwd = dirname(fileURLToPath(import.meta.url));
  return JSON.parse(
    execFileSync(process.execPath, ['--input-type=module', '--eval', source], { cwd, encoding: 'utf8' }),
  );
}

/** What importing `rookery` costs, and what each subpath adds to that. */
export const run: Scenario = async ({ quick }) => {
  const specifiers = Object.keys(manifest.exports).flatMap((path) =>
    path.endsWith('.json') ? [] : `rookery${path.slice(1)}`,
  );
  const rows = specifiers.map((specifier) => {
    const costs = Array.from({ length: quick ? 1 : 9 }, () =>
      costOf(specifier, specifier === 'rookery' ? 'node:os' : 'rookery'),
    );
    return { specifier, ms: median(costs.map(({ ms }) => ms)), rssMiB: median(costs.map(({ rssMiB }) => rssMiB)) };
  });
  return {
    figures: { importMs: rows[0]?.ms, slowestImportMs: Math.max(...rows.slice(1).map(({ ms }) => ms)) },
    details: rows,
  };
};
