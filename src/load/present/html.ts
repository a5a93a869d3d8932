import type { LoadReport, SweepReport } from '../report.js';
import { type Chart, renderChart } from './chart.js';
import { sweepCharts, testCharts } from './charts.js';
import { html, type Markup } from './markup.js';
import { featuredTest, isNumeric, outlineOf, type Table } from './outline.js';

const STYLE = html`
:root { color-scheme: light dark; --faint: #8883; --blue: #2f74d0; --amber: #d98200; --red: #d6404f; --green: #24935a }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem; margin: 0 0 .25rem }
.setup { margin: 0; opacity: .75 }
.verdict, .note { border-left: 4px solid var(--amber); background: #8881; padding: .5rem .75rem; margin: .75rem 0 }
.verdict { border-color: var(--red); font-weight: 600; font-size: 1.1rem }
.verdict.passed { border-color: var(--green) }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1.5rem; margin: 1.5rem 0 }
dt { font-weight: 600 } dd { margin: 0 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)); gap: 1.5rem; margin: 2rem 0 }
figure { margin: 0 }
svg text { font-size: 12px; fill: currentColor; opacity: .75 }
svg line { stroke: var(--faint) }
polyline { fill: none; stroke: var(--series); stroke-width: 1.75 } circle { fill: var(--series) }
.series-0 { --series: var(--blue) } .series-1 { --series: var(--amber) } .series-2 { --series: var(--red) }
.key { font-size: .85rem; margin-left: 1rem; white-space: nowrap }
.key::before { content: ""; display: inline-block; width: .7em; height: .7em; margin-right: .35em; background: var(--series) }
.table { overflow-x: auto; margin: 1.5rem 0 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; overflow-wrap: break-word }
th, td { border-bottom: 1px solid var(--faint); padding: .3rem .6rem; text-align: left; vertical-align: top }
.number { text-align: right; white-space: nowrap }
`;

function renderTable(table: Table): Markup {
  const kind = (column: number): string => (isNumeric(table, column) ? 'number' : 'words');
  const head = table.head.map((cell, column) => html`<th class="${kind(column)}">${cell}</th>`);
  const rows = table.rows.map(
    (row) => html`<tr>${row.map((cell, column) => html`<td class="${kind(column)}">${cell}</td>`)}</tr>\n`,
  );
  return html`<div class="table"><table><thead><tr>${head}</tr></thead><tbody>\n${rows}</tbody></table></div>\n`;
}

function hasData({ series }: Chart): boolean {
  return Object.values(series).some((values) => values.some((value) => value !== null));
}

/** The report as one page. It has no script, and fetches nothing. */
export function renderHtml(report: LoadReport | SweepReport): string {
  const { title, verdict, setup, facts, tables, notes } = outlineOf(report);
  const test = featuredTest(report);
  const charts = [...('stages' in report ? sweepCharts(report) : []), ...testCharts(test)];
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${STYLE}</style>
</head>
<body>
<h1>${title}</h1>
${[test.startedAt, ...setup].map((line) => html`<p class="setup">${line}</p>\n`)}
<p class="verdict ${report.passed ? 'passed' : 'failed'}">${verdict}</p>
${notes.map((note) => html`<p class="note">${note}</p>\n`)}
<dl>${facts.map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>\n`)}</dl>
${tables.map(renderTable)}
<div class="charts">${charts.filter(hasData).map(renderChart)}</div>
</body>
</html>
`.source;
}
