import { invalidOption, is, optionChecker } from '../protocol/options.js';
import { hasTargets, isRate, LOAD_RULES, type LoadOptions, MAX_RATE, type Settings, settingsOf } from './options.js';
import type { LoadReport, SweepReport } from './report.js';
import { Rig } from './rig.js';
import { parseThreshold, type Threshold } from './thresholds.js';

/** `requests`, `durationMs` and `warmupMs` are for each rate. With neither of the first two, each runs for 30 s. */
export interface SweepOptions extends Omit<LoadOptions, 'concurrency'> {
  /** The first rate to try. Default: 1. */
  rate?: number | undefined;
  /** No higher rate is tried. */
  maxRate?: number | undefined;
  /** Called as each rate's test ends. */
  onStage?: ((report: LoadReport) => void) | undefined;
}

const WHERE = 'The sweep';
const STAGE_MS = 30_000;
/** The search ends when a rate that failed is this close above one that passed. */
const PRECISION = 1.1;
const MAX_HALVINGS = 3;

const { concurrency: _, ...rules } = LOAD_RULES;
const check = optionChecker<SweepOptions>(WHERE, { ...rules, maxRate: isRate, onStage: is.function });

function criteriaOf(settings: Settings): Threshold[] {
  const { thresholds } = settings;
  if (hasTargets(settings) && !thresholds.some(({ figure }) => figure === 'goodShare')) {
    return [...thresholds, parseThreshold('goodShare >= 0.95')];
  }
  if (thresholds.length > 0) return thresholds;
  throw invalidOption(WHERE, `it needs something to meet. Give a target, or a threshold such as 'ttftMs.p95 < 500'.`);
}

/** Later turns wait for answers, so a stage that is short beside a conversation sends far less than it offers. */
function provenRate(rate: number, { sentRate, settings }: LoadReport): number {
  return settings.turns > 1 ? Math.min(rate, sentRate ?? rate) : rate;
}

/** Doubles the rate until it fails, and then closes in on the highest that meets the targets and thresholds. */
export async function sweep(sweepOptions: SweepOptions): Promise<SweepReport> {
  check(sweepOptions);
  const { maxRate = MAX_RATE, rate: firstRate = Math.min(1, maxRate), onStage, ...options } = sweepOptions;
  if (firstRate > maxRate) throw invalidOption(WHERE, `'rate' is where it starts, so it must not be above 'maxRate'.`);
  const settings = settingsOf({
    ...options,
    rate: firstRate,
    durationMs: options.durationMs ?? (options.requests ? undefined : STAGE_MS),
  });
  const thresholds = criteriaOf(settings);
  await using rig = await Rig.start(settings);

  const stages: LoadReport[] = [];
  let highestRate: number | null = null;
  let highestPass: number | undefined;
  let lowestFailure: number | undefined;
  let limitedBy: SweepReport['limitedBy'] = 'maxRate';

  function nextRate(last: LoadReport): number | undefined {
    if (highestPass === undefined) {
      // A server that answers nothing is not suffering from the rate.
      const isWorthHalving = last.ok > 0 && stages.length <= MAX_HALVINGS;
      return isWorthHalving ? (lowestFailure as number) / 2 : undefined;
    }
    if (lowestFailure === undefined) return highestPass < maxRate ? Math.min(highestPass * 2, maxRate) : undefined;
    return lowestFailure > highestPass * PRECISION
      ? Number(((highestPass + lowestFailure) / 2).toPrecision(3))
      : undefined;
  }

  for (let rate: number | undefined = firstRate; rate !== undefined;) {
    const stage = await rig.test({ ...settings, thresholds, rate });
    stages.push(stage);
    onStage?.(stage);
    if (stage.interrupted) return { passed: false, highestRate, limitedBy: 'interruption', stages };
    if (stage.passed) {
      highestPass = rate;
      highestRate = provenRate(rate, stage);
    } else {
      lowestFailure = rate;
      limitedBy = stage.client.wasBottleneck ? 'client' : 'server';
    }
    rate = nextRate(stage);
  }
  return { passed: highestRate !== null, highestRate, limitedBy, stages };
}
