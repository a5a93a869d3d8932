import { SCENARIOS } from '../scenarios/index.ts';
import { captionOf, errorOf, formatCell, formatNumber, type Results, type Row } from './rows.ts';

/** Padded, so that it also reads well in a terminal. */
function table(header: string[], body: string[][]): string {
  if (body.length === 0) return '';
  const widths = header.map((title, column) => Math.max(title.length, ...body.map((row) => row[column]?.length ?? 0)));
  const line = (cells: string[]) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`;
  return [header, widths.map((width) => '-'.repeat(width)), ...body].map(line).join('\n');
}

const targetOf = ({ target, verdict }: Row): string => (target ? `${target.text}: ${verdict}` : '');
const ratioOf = ({ ratio, bestPeer }: Row): string => (ratio ? `${formatNumber(ratio)} (${bestPeer})` : '');

export function renderTable(results: Results, rows: Row[]): string {
  const versions = Object.entries(results.versions);
  const compared = rows.filter(({ scenario }) => !SCENARIOS[scenario].rookeryOnly);
  const alone = rows.filter((row) => !compared.includes(row));
  const failures = results.runs.flatMap((run) => {
    const error = errorOf(run)?.replace(/\s+/g, ' ').slice(0, 300);
    return error === undefined ? [] : [`- ${run.subject} failed ${run.scenario}: ${error}`];
  });
  return [
    `${captionOf(results)}\n${versions.map((entry) => entry.join(' ')).join(', ')}.`,
    table(
      ['figure', ...versions.map(([subject]) => subject), 'ratio to best peer', 'target'],
      compared.map((row) => [row.label, ...row.cells.map(formatCell), ratioOf(row), targetOf(row)]),
    ),
    rows.some(({ cells }) => cells.some(({ stoppedAt }) => stoppedAt)) &&
      '"(to N)" marks the slope of a sweep that ended at N agents. With `--patient`, each runs to its full size.',
    rows.some(({ scenario }) => scenario === 'openhuman') &&
      'For 50 to 500 agents and a 200 ms model, OpenHuman publishes 1,770 KiB an agent, on other hardware and with its own workload.',
    table(
      ['figure', 'rookery', 'target'],
      alone.map((row) => [row.label, ...row.cells.map(formatCell), targetOf(row)]),
    ),
    failures.join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}
