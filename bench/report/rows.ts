import type { Outcome } from '../harness/launch.ts';
import { median } from '../harness/measure.ts';
import type { Settings } from '../harness/scenario.ts';
import type { ScenarioName } from '../scenarios/index.ts';
import type { SubjectName } from '../subjects/index.ts';
import { FIGURES, type Figure, type FigureName, type Target } from './figures.ts';

/** One scenario for one subject, with an outcome for each process that ran it. */
export interface Run {
  scenario: ScenarioName;
  subject: SubjectName;
  seconds: number;
  outcomes: Outcome[];
}

export interface Results {
  date: string;
  machine: string;
  settings: Settings & { profile: boolean };
  versions: Partial<Record<SubjectName, string>>;
  runs: Run[];
}

export interface Cell {
  subject: SubjectName;
  /** Absent if the run failed. */
  value?: number;
  stoppedAt?: number | undefined;
}

export interface Row extends Figure {
  name: FigureName;
  cells: Cell[];
  bestPeer: SubjectName | undefined;
  ratio: number | undefined;
  verdict: 'met' | 'missed' | 'not judged' | undefined;
}

export function errorOf({ outcomes }: Run): string | undefined {
  return outcomes.find((outcome) => 'error' in outcome)?.error;
}

function cellOf(run: Run, name: FigureName): Cell {
  if (errorOf(run) !== undefined) return { subject: run.subject };
  const measurements = run.outcomes.flatMap((outcome) => ('measurement' in outcome ? [outcome.measurement] : []));
  const value = median(measurements.map(({ figures }) => figures[name] ?? Number.NaN));
  return { subject: run.subject, value, stoppedAt: measurements[0]?.stoppedAt };
}

function rowOf(name: FigureName, figure: Figure, { runs, settings }: Results): Row {
  const cells = runs.filter(({ scenario }) => scenario === figure.scenario).map((run) => cellOf(run, name));
  const ours = cells.find(({ subject }) => subject === 'rookery');
  const [best] = cells
    .flatMap(({ subject, value }) => (subject === 'rookery' || value === undefined ? [] : [{ subject, value }]))
    .sort((a, b) => (figure.higherIsBetter ? b.value - a.value : a.value - b.value));
  // A slope at or below zero is noise, and gives no ratio.
  const ratio = best && best.value > 0 && ours?.value && ours.value > 0 ? ours.value / best.value : undefined;

  function judge({ of, isMet }: Target): Row['verdict'] {
    if (ours && ours.value === undefined) return 'missed';
    const judged = of === 'ratio' ? ratio : ours?.value;
    // The peer that failed may have been the best.
    const lacksPeer = cells.some(({ value }) => value === undefined);
    if (judged === undefined || lacksPeer || settings.quick || settings.profile) return 'not judged';
    return isMet(judged) ? 'met' : 'missed';
  }

  return { ...figure, name, cells, bestPeer: best?.subject, ratio, verdict: figure.target && judge(figure.target) };
}

export function rowsOf(results: Results): Row[] {
  return FIGURES.map(([name, figure]) => rowOf(name, figure, results)).filter(({ cells }) => cells.length > 0);
}

export function formatNumber(value: number): string {
  return value.toLocaleString('en-US', value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

export function formatCell({ value, stoppedAt }: Cell): string {
  if (value === undefined) return 'failed';
  return formatNumber(value) + (stoppedAt ? ` (to ${formatNumber(stoppedAt)})` : '');
}

/** What a reader must know before trusting the figures. */
export function captionOf({ machine, settings }: Results): string {
  if (settings.quick) return `${machine}. A quick run: its sizes are tiny, and its figures mean little.`;
  return settings.profile ? `${machine}. Profiling was on, which costs time and memory.` : `${machine}.`;
}
