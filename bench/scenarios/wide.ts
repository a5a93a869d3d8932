import { fork } from 'node:child_process';
import { once } from 'node:events';
import { Provider, Runtime } from 'rookery';
import { Cluster, clusterNode } from 'rookery/cluster';
import { memory } from 'rookery/memory';
import postgres from 'rookery/postgres';
import { serve } from 'rookery/server';
import { deadline, median } from '../harness/measure.ts';
import type { Scenario } from '../harness/scenario.ts';
import { startServer } from '../harness/servers.ts';
import { CASES } from '../wide/cases.ts';
import type { Model } from '../wide/model.ts';
import { type Way, waysInto } from '../wide/ways.ts';

/** The median of up to fifteen samples, after a run that warms up. A sample is the mean of `runs` in a row. */
async function timeMs(work: () => Promise<unknown>, runs: number, quick: boolean): Promise<number> {
  await work();
  const isOver = deadline(quick ? 0 : 500);
  const times: number[] = [];
  while (times.length < (quick ? 1 : 3) || (times.length < 15 && !isOver())) {
    const start = performance.now();
    for (let run = 0; run < runs; run++) await work();
    times.push((performance.now() - start) / runs);
  }
  return median(times);
}

/** Each case through each way in, small and ten times as large. The cluster's way has a runtime on Postgres. */
export const run: Scenario = async ({ quick }) => {
  const child = fork(new URL('../wide/model.ts', import.meta.url), { execArgv: [] });
  const [model] = (await once(child, 'message')) as [Model];
  await using redis = await startServer('Redis');
  await using database = await startServer('Postgres');
  const options = {
    provider: Provider.openaiCompatible({ baseUrl: model.plainUrl, model: 'mock' }),
    allowMultiple: true,
  };
  await using local = await Runtime.start({ ...options, modules: [memory()] });
  await using node = await Runtime.start({
    ...options,
    modules: [postgres({ url: database.url }), clusterNode({ queue: redis.url })],
  });
  await using cluster = await Cluster.connect({ queue: redis.url });
  const ways: Record<string, Way> = waysInto(local, await serve(local, { port: 0 }), cluster);

  const rows: { case: string; way: string; small: number; smallMs: number; largeMs: number }[] = [];
  for (const [name, { small, needs, prepare }] of Object.entries(CASES)) {
    for (const [wayName, way] of Object.entries(ways)) {
      if ((needs === 'speed' && way.isSlow) || (needs === 'operations' && !way.call)) continue;
      const runtime = wayName === 'cluster' ? node : local;
      const timeOf = async (size: number, runs = 1) => {
        const work = await prepare(quick ? Math.ceil(size / 20) : size, way, runtime, model);
        return timeMs(work, runs, quick);
      };
      // The large goes first, so that the small is not timed on colder code.
      const largeMs = await timeOf(small * 10);
      // The median of single short runs would leave out the collections and checkpoints that they cause.
      const smallMs = await timeOf(small, way.isSlow || quick ? 1 : 10);
      rows.push({ case: name, way: wayName, small, smallMs, largeMs });
    }
  }
  child.disconnect();
  return {
    figures: { worstGrowth: Math.max(...rows.map(({ smallMs, largeMs }) => largeMs / smallMs)) },
    details: rows,
  };
};
