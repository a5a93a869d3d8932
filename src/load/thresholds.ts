import { invalidOption } from '../protocol/options.js';
import { type Figures, STATISTICS, type Verdict } from './report.js';

const SUMMARIES = ['ttftMs', 'tpotMs', 'chunkGapMs', 'latencyMs'] as const;
const SHARES = ['errorRate', 'goodShare'] as const;
const NUMBERS = [...SHARES, 'ok', 'failed', 'achievedRate', 'goodput', 'outputTokensPerSecond'] as const;

type Reader = (figures: Figures) => number | null;

const READERS = new Map<string, Reader>([
  ...NUMBERS.map((name): [string, Reader] => [name, (figures) => figures[name]]),
  ...SUMMARIES.flatMap((name) =>
    STATISTICS.map((statistic): [string, Reader] => [`${name}.${statistic}`, (figures) => figures[name][statistic]]),
  ),
]);

const COMPARISONS = {
  '<': (value: number, limit: number) => value < limit,
  '<=': (value: number, limit: number) => value <= limit,
  '>': (value: number, limit: number) => value > limit,
  '>=': (value: number, limit: number) => value >= limit,
};

export interface Threshold {
  /** The figure's path in the report. */
  figure: string;
  judge(figures: Figures): Verdict;
}

export function parseThreshold(text: string): Threshold {
  const refuse = (problem: string) => invalidOption(`Threshold '${text}'`, problem);
  const [, figure = '', sign, limit] = /^([\w.]+)\s*([<>]=?)\s*(\d+(?:\.\d+)?|\.\d+)$/.exec(text.trim()) ?? [];
  if (!sign) throw refuse(`write it like 'ttftMs.p99 < 500', with <, <=, > or >=. In a shell, put it in quotes.`);
  const read = READERS.get(figure);
  if (!read) {
    throw refuse(
      `the figures are ${NUMBERS.join(', ')}, and ${SUMMARIES.join(', ')} with one of .${STATISTICS.join(', .')}.`,
    );
  }
  if (SHARES.some((share) => share === figure) && Number(limit) > 1) throw refuse(`${figure} is a share, from 0 to 1.`);
  const holds = COMPARISONS[sign as keyof typeof COMPARISONS];
  return {
    figure,
    judge(figures) {
      const value = read(figures);
      return { threshold: `${figure} ${sign} ${limit}`, value, passed: value !== null && holds(value, Number(limit)) };
    },
  };
}

/** Only requests that succeed have times, so a server that refused most of its load would pass on times alone. */
export function withErrorLimit(thresholds: Threshold[]): Threshold[] {
  const countsErrors = thresholds.some(({ figure }) => [...SHARES, 'ok', 'failed'].includes(figure));
  return thresholds.length === 0 || countsErrors ? thresholds : [...thresholds, parseThreshold('errorRate <= 0.01')];
}
