import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { launch, type Outcome } from './harness/launch.ts';
import { readOptions } from './options.ts';
import { renderChart } from './report/chart.ts';
import { errorOf, type Results, type Run, rowsOf } from './report/rows.ts';
import { renderTable } from './report/table.ts';
import { SCENARIOS, type ScenarioName } from './scenarios/index.ts';
import { SUBJECTS, type SubjectName } from './subjects/index.ts';

const TIMEOUT_MS = 150_000;

const { scenarios, subjects, settings } = readOptions();
const date = new Date().toISOString();
const folder = join(import.meta.dirname, 'results', date.slice(0, 19).replaceAll(':', '-'));

function versionOf(subject: SubjectName): string {
  const manifest = join(import.meta.dirname, 'node_modules', SUBJECTS[subject], 'package.json');
  return JSON.parse(readFileSync(manifest, 'utf8')).version;
}

async function measure(scenario: ScenarioName, subject: SubjectName): Promise<Run> {
  const start = performance.now();
  const repeats = settings.quick ? 1 : (SCENARIOS[scenario].repeats ?? 1);
  const options = {
    timeoutMs: settings.patient || settings.allMillion ? undefined : (SCENARIOS[scenario].timeoutMs ?? TIMEOUT_MS),
    profileDir: settings.profile ? join(folder, `${scenario}-${subject}`) : undefined,
  };
  const outcomes: Outcome[] = [];
  while (outcomes.length < repeats) outcomes.push(await launch({ ...settings, scenario, subject }, options));
  const run = { scenario, subject, seconds: (performance.now() - start) / 1000, outcomes };
  console.error(`${scenario}, ${subject}: ${errorOf(run) ? 'FAILED' : 'done'} in ${run.seconds.toFixed(1)} s`);
  return run;
}

const results: Results = {
  date,
  machine: `Node ${process.versions.node} on ${availableParallelism()} cores of ${cpus()[0]?.model}`,
  settings,
  versions: Object.fromEntries(subjects.map((subject) => [subject, versionOf(subject)])),
  runs: [],
};

mkdirSync(folder, { recursive: true });
for (const scenario of scenarios) {
  for (const subject of SCENARIOS[scenario].rookeryOnly ? (['rookery'] as const) : subjects) {
    results.runs.push(await measure(scenario, subject));
  }
}

const rows = rowsOf(results);
const table = renderTable(results, rows);
writeFileSync(join(folder, 'results.json'), `${JSON.stringify({ ...results, rows }, null, 2)}\n`);
writeFileSync(join(folder, 'results.md'), `${table}\n`);
writeFileSync(join(folder, 'chart.svg'), `${renderChart(results, rows)}\n`);
console.log(`\n${table}`);
console.error(`\nThe JSON, table and chart are in ${folder}`);
if (results.runs.some(errorOf)) process.exitCode = 1;
