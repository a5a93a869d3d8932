// One measured run for the batch scenario: a file through `rookery batch`, or as many turns on the bare runtime.
import { readFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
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
const start = performance.now();

if (files) {
  const flags = {
    out: files.out,
    prompt: '{{id}} {{text}}',
    'id-column': 'id',
    concurrency,
    'base-url': baseUrl,
    model: 'mock',
  };
  process.argv.splice(
    2,
    1,
    'batch',
    files.input,
    ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
  );
  await import(new URL('cli.js', import.meta.resolve('rookery')).href);
  if (process.exitCode) process.exit();
} else {
  // The command's own flags, so that the two differ only by what a batch does.
  setFlagsFromString('--semi-space-growth-factor=1 --min-semi-space-size=4');
  const runtime = await Runtime.start({ provider: Provider.openaiCompatible({ baseUrl, model: 'mock' }) });
  const agent = runtime.agent({ id: 'bare' });
  let taken = 0;
  const lane = async (): Promise<void> => {
    while (taken < rows) await agent.run(`${++taken} ${text}`, { session: false });
  };
  await Promise.all(Array.from({ length: concurrency }, lane));
  await runtime.close();
}

const perSecond = rows / ((performance.now() - start) / 1000);
// Linux only. `resourceUsage().maxRSS` would not do: it starts from the parent's size at the fork.
const peakKiB = Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))?.[1]);
const figures: BatchFigures = { perSecond, peakMiB: peakKiB / 1024 };
process.send?.(figures, () => process.exit(0));
