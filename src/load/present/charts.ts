import { type LoadReport, PERCENTILES, type Summary, type SweepReport } from '../report.js';
import type { Chart } from './chart.js';
import { stagesByRate } from './outline.js';

function spread(summaries: Summary[]): Chart['series'] {
  return { p50: summaries.map(({ p50 }) => p50), p99: summaries.map(({ p99 }) => p99) };
}

function byPercentile(title: string, summaries: Record<string, Summary>): Chart {
  const series = Object.entries(summaries).map(([name, summary]) => [
    name,
    [summary.min, ...PERCENTILES.map((percentile) => summary[percentile]), summary.max],
  ]);
  const xs = [0, ...PERCENTILES.map((name) => Number(name.slice(1))), 100];
  return { title, xLabel: 'percentile', xs, series: Object.fromEntries(series) };
}

export function testCharts(report: LoadReport): Chart[] {
  const { timeline, intervalMs, byTurn } = report;
  const overTime = { xLabel: 'seconds', xs: timeline.map(({ atMs }) => atMs / 1000) };
  const rateOf = (name: 'sent' | 'ok' | 'failed') => timeline.map((interval) => (interval[name] * 1000) / intervalMs);
  const charts: Chart[] = [
    byPercentile('Latency, ms', { 'first token': report.ttftMs, 'end to end': report.latencyMs }),
    byPercentile('Streaming, ms', { 'each output token': report.tpotMs, 'gap between chunks': report.chunkGapMs }),
    {
      title: 'Requests a second',
      ...overTime,
      series: { sent: rateOf('sent'), ok: rateOf('ok'), failed: rateOf('failed') },
    },
    {
      title: 'First token by time of arrival, ms',
      ...overTime,
      series: { mean: timeline.map(({ meanTtftMs }) => meanTtftMs), max: timeline.map(({ maxTtftMs }) => maxTtftMs) },
    },
    { title: 'Open requests', ...overTime, series: { peak: timeline.map(({ peakOpen }) => peakOpen) } },
  ];
  if (byTurn.length > 1) {
    const series = spread(byTurn.map(({ ttftMs }) => ttftMs));
    charts.push({ title: 'First token by turn, ms', xLabel: 'turn', xs: byTurn.map(({ turn }) => turn), series });
  }
  return charts;
}

export function sweepCharts(report: SweepReport): Chart[] {
  const stages = stagesByRate(report);
  const byRate = { xLabel: 'requests a second offered', xs: stages.map(({ offeredRate }) => offeredRate ?? 0) };
  return [
    { title: 'First token by rate, ms', ...byRate, series: spread(stages.map(({ ttftMs }) => ttftMs)) },
    {
      title: 'Requests a second by rate',
      ...byRate,
      series: {
        achieved: stages.map(({ achievedRate }) => achievedRate),
        goodput: stages.map(({ goodput }) => goodput),
      },
    },
  ];
}
