import { hasTargets } from '../options.js';
import type { LoadReport, ReportedSettings, Summary, SweepReport } from '../report.js';
import { formatAmount, formatExact, formatShare, formatNumber as n } from './format.js';

export interface Table {
  head: string[];
  rows: string[][];
  /** The columns that hold words, besides the first. The rest hold numbers. */
  wordColumns?: number[];
}

/** What a report says, for the terminal and the page alike. */
export interface Outline {
  title: string;
  verdict: string;
  setup: string[];
  facts: [name: string, value: string][];
  tables: Table[];
  notes: string[];
}

const COLUMNS = ['mean', 'p50', 'p90', 'p95', 'p99', 'max'] as const;

function sentence(...parts: (string | false | 0 | undefined)[]): string {
  return `${parts.filter(Boolean).join(', ')}.`;
}

function setupOf(settings: ReportedSettings): string[] {
  const { concurrency, rate, requests, durationMs, warmupMs, turns, thinkMs, toolCalls, inputTokens, timeoutMs } =
    settings;
  const targets = Object.entries(settings.targets).filter(([, ms]) => ms !== undefined);
  return [
    sentence(
      concurrency ? `Concurrency ${n(concurrency)}` : `${n(rate)} requests a second, ${settings.arrivals} arrivals`,
      requests && `${n(requests)} requests`,
      durationMs && `for ${n(durationMs / 1000)} s`,
      warmupMs ? `${n(warmupMs / 1000)} s of warm-up` : 'no warm-up',
      settings.maxRetries ? `up to ${settings.maxRetries} retries` : 'no retries',
      timeoutMs && `timeout ${n(timeoutMs)} ms`,
      `seed ${settings.seed}`,
    ),
    sentence(
      inputTokens ? `Messages of about ${formatAmount(inputTokens)} tokens` : `${n(settings.prompts)} given prompts`,
      settings.unique ? 'each with a unique tag' : 'not unique',
      settings.sharedPrefixTokens && `a shared prefix of ${n(settings.sharedPrefixTokens)} tokens`,
      `replies of up to ${formatAmount(settings.outputTokens)} tokens`,
      turns > 1 && `${turns} turns a conversation`,
      thinkMs && `${formatAmount(thinkMs)} ms to think`,
      toolCalls &&
        `${toolCalls} tool ${toolCalls === 1 ? 'round' : 'rounds'} a turn at ${formatAmount(settings.toolLatencyMs)} ms`,
    ),
    ...(targets.length > 0 ? [`Targets: ${sentence(...targets.map(([name, ms]) => `${name} ${n(ms)}`))}`] : []),
  ];
}

function factsOf(report: LoadReport): Outline['facts'] {
  const { sent, ok, failed, cancelled, offeredRate, calls, toolRounds, usage, client, settings } = report;
  const offered = offeredRate === null ? '' : `${n(offeredRate)} offered, ${n(report.sentRate)} sent, `;
  const cached = usage.cachedInputTokens
    ? `; ${formatShare(usage.cachedInputTokens / usage.inputTokens)} of input cached`
    : '';
  const facts: (Outline['facts'][number] | false)[] = [
    [
      'Requests',
      `${n(sent)} sent: ${n(ok)} ok, ${n(failed)} failed, ${n(cancelled)} cancelled, in ${n(report.elapsedMs / 1000)} s`,
    ],
    ['Requests a second', `${offered}${n(report.achievedRate)} achieved`],
    hasTargets(settings) && [
      'Goodput',
      `${n(report.goodput)} a second; ${formatShare(report.goodShare)} met the targets`,
    ],
    ['Tokens a second', `${n(report.inputTokensPerSecond)} in, ${n(report.outputTokensPerSecond)} out`],
    ok > 0 && [
      'Model calls',
      `${n(calls.count)}, averaging ${n(calls.inputTokens.mean)} tokens in and ${n(calls.outputTokens.mean)} out${cached}`,
    ],
    settings.toolCalls > 0 && [
      'Tool rounds',
      `${n(toolRounds.byModel)} called by the model, ${n(toolRounds.asText)} sent as text`,
    ],
    usage.costUsd !== undefined && ['Cost', `$${n(usage.costUsd)}`],
    ['Client', `at most ${n(client.peakOpen)} requests open, ${formatShare(client.cpuShare)} of the CPU`],
  ];
  return facts.filter((fact) => fact !== false);
}

function tablesOf(report: LoadReport): Table[] {
  const times: [string, Summary][] = [
    ['First token', report.ttftMs],
    ['Each output token', report.tpotMs],
    ['Gap between chunks', report.chunkGapMs],
    ['End to end', report.latencyMs],
    ['First token, each call', report.calls.ttftMs],
    ['Client lag', report.client.lagMs],
  ];
  return [
    {
      head: ['Milliseconds', ...COLUMNS],
      rows: times
        .filter(([, { count }]) => count > 0)
        .map(([name, summary]) => [name, ...COLUMNS.map((column) => n(summary[column]))]),
    },
    {
      head: ['Turn', 'sent', 'failed', 'tokens in', 'first token p50', 'p99', 'end to end p50', 'p99'],
      rows: (report.settings.turns > 1 ? report.byTurn : []).map(
        ({ turn, sent, failed, meanInputTokens, ttftMs, latencyMs }) =>
          [turn, sent, failed, meanInputTokens, ttftMs.p50, ttftMs.p99, latencyMs.p50, latencyMs.p99].map(n),
      ),
    },
    {
      head: ['Error', 'count', 'first message'],
      rows: report.errors.map(({ code, status, cause, count, message }) => [
        [code, status, cause].filter(Boolean).join(' '),
        n(count),
        message,
      ]),
      wordColumns: [2],
    },
    {
      head: ['Threshold', 'value', 'result'],
      rows: report.thresholds.map(({ threshold, value, passed }) => [
        threshold,
        formatExact(value),
        passed ? 'passed' : 'FAILED',
      ]),
      wordColumns: [2],
    },
  ].filter(({ rows }) => rows.length > 0);
}

function verdictOf({ interrupted, sent, ok, failed, thresholds }: LoadReport): string {
  const missed = thresholds.filter(({ passed }) => !passed).map(({ threshold }) => threshold);
  if (interrupted) return 'Interrupted.';
  if (ok === 0) return 'Failed: no request succeeded.';
  if (missed.length > 0) return `Failed: ${missed.join(', ')}.`;
  if (thresholds.length > 0) return 'Passed every threshold.';
  return failed > 0 ? `Finished, and ${n(failed)} of ${n(sent)} requests failed.` : 'Finished.';
}

function testOutline(report: LoadReport): Outline {
  const { model, baseUrl } = report.settings;
  return {
    title: `Load test of ${model}${baseUrl ? ` at ${baseUrl}` : ''}`,
    verdict: verdictOf(report),
    setup: setupOf(report.settings),
    facts: factsOf(report),
    tables: tablesOf(report),
    notes: report.notes,
  };
}

const LIMITS: Record<SweepReport['limitedBy'], string> = {
  server: '',
  client: ' The client was the bottleneck at the lowest rate that failed, so the server may take more.',
  maxRate: ' No higher rate was allowed, so the server may take more.',
  interruption: ' The sweep was interrupted.',
};

export function stagesByRate({ stages }: SweepReport): LoadReport[] {
  return stages.toSorted((a, b) => (a.offeredRate ?? 0) - (b.offeredRate ?? 0));
}

/** The test that is shown in full: of a sweep, the highest rate that passed, or else the last that was tried. */
export function featuredTest(report: LoadReport | SweepReport): LoadReport {
  if (!('stages' in report)) return report;
  return report.stages.findLast(({ passed }) => passed) ?? (report.stages.at(-1) as LoadReport);
}

export function outlineOf(report: LoadReport | SweepReport): Outline {
  const test = featuredTest(report);
  const outline = testOutline(test);
  if (!('stages' in report)) return outline;
  const stages: Table = {
    head: [
      'Rate offered',
      'sent',
      'achieved',
      'goodput',
      'errors',
      'first token p50',
      'p99',
      'end to end p99',
      'result',
    ],
    rows: stagesByRate(report).map((stage) => [
      ...[stage.offeredRate, stage.sentRate, stage.achievedRate, stage.goodput].map(n),
      formatShare(stage.errorRate),
      ...[stage.ttftMs.p50, stage.ttftMs.p99, stage.latencyMs.p99].map(n),
      (stage.passed ? 'Passed.' : verdictOf(stage)) + (stage.client.wasBottleneck ? ' Client-bound.' : ''),
    ]),
    wordColumns: [8],
  };
  const found =
    report.highestRate === null
      ? 'No rate passed.'
      : `The highest rate that passed is ${n(report.highestRate)} requests a second (${n(test.offeredRate)} offered, ${n(test.sentRate)} sent).`;
  return { ...outline, verdict: found + LIMITS[report.limitedBy], tables: [...outline.tables, stages] };
}

export function isNumeric({ wordColumns = [] }: Table, column: number): boolean {
  return column > 0 && !wordColumns.includes(column);
}
