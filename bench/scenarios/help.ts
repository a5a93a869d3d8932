import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { median } from '../harness/measure.ts';
import type { Scenario } from '../harness/scenario.ts';

function timeNode(...args: string[]): number {
  const start = performance.now();
  execFileSync(process.execPath, args);
  return performance.now() - start;
}

/** `rookery --help` against a Node process that runs nothing, taking turns. */
export const run: Scenario = async ({ quick }) => {
  const cli = fileURLToPath(new URL('cli.js', import.meta.resolve('rookery')));
  const pairs = Array.from({ length: quick ? 2 : 40 }, () => ({
    empty: timeNode('/dev/null'),
    help: timeNode(cli, '--help'),
  }));
  const [emptyMs, helpMs] = [median(pairs.map(({ empty }) => empty)), median(pairs.map(({ help }) => help))];
  return { figures: { helpTime: helpMs / emptyMs }, details: { emptyMs, helpMs } };
};
