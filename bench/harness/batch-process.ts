// One measured run for the batch scenario: a file through `runBatch`, or as many turns on the bare runtime.
import { Provider, Runtime } from 'rookery';

export interface BatchRun {
  baseUrl: string;
  rows: number;
  concurrency: number;
  /** With none, the runtime is used bare. */
  files?: { input: string; out: string };
  /** What follows a row's number in its message. */
  text: string;
}

export interface BatchFigures {
  perSecond: number;
  peakMiB: number;
}

process.on('disconnect', () => process.exit(1));
const { baseUrl, rows, concurrency, files, text }: BatchRun = JSON.parse(process.argv[2] ?? '');
const provider = Provider.openaiCompatible({ baseUrl, model: 'mock', timeouts: { firstTokenMs: 3_600_000 } });
const start = performance.now();

if (files) {
  const { runBatch } = await import('rookery/batch');
  await runBatch({ ...files, provider, concurrency, prompt: '{{id}} {{text}}', idColumn: 'id' });
} else {
  const runtime = await Runtime.start({ provider });
  const agent = runtime.agent({ id: 'bare' });
  let taken = 0;
  const lane = async (): Promise<void> => {
    while (taken < rows) await agent.run(`${++taken} ${text}`, { session: false });
  };
  await Promise.all(Array.from({ length: concurrency }, lane));
  await runtime.close();
}

const perSecond = rows / ((performance.now() - start) / 1000);
const figures: BatchFigures = { perSecond, peakMiB: process.resourceUsage().maxRSS / 1024 };
process.send?.(figures, () => process.exit(0));
