import { formatNumber } from './format.js';
import { html, type Markup } from './markup.js';

export interface Chart {
  title: string;
  xLabel: string;
  /** In rising order. */
  xs: number[];
  /** Each has a value for every x, or `null` for none. */
  series: Record<string, (number | null)[]>;
}

const WIDTH = 520;
const HEIGHT = 250;
const PLOT = { left: 56, right: WIDTH - 16, top: 10, bottom: HEIGHT - 40 };

/** Round numbers from 0 that reach `highest`. They are whole if every value is. */
function ticksFor(values: number[]): number[] {
  const highest = Math.max(0, ...values) || 1;
  const magnitude = 10 ** Math.floor(Math.log10(highest / 5));
  const round = magnitude * ([1, 2, 5].find((factor) => factor * magnitude * 6 >= highest) ?? 10);
  const step = values.every(Number.isInteger) ? Math.max(1, round) : round;
  return Array.from({ length: Math.ceil(highest / step) + 1 }, (_, at) => at * step);
}

function scale(ticks: number[], from: number, to: number): (value: number) => string {
  return (value) => (from + (value / (ticks.at(-1) as number)) * (to - from)).toFixed(1);
}

/** A line chart in inline SVG. Each point shows its value on hover, with no script. */
export function renderChart({ title, xLabel, xs, series }: Chart): Markup {
  const xTicks = ticksFor(xs);
  const yTicks = ticksFor(Object.values(series).flatMap((values) => values.filter((value) => value !== null)));
  const x = scale(xTicks, PLOT.left, PLOT.right);
  const y = scale(yTicks, PLOT.bottom, PLOT.top);

  const lines = Object.entries(series).map(([name, values], index) => {
    const points = values.flatMap((value, at) => (value === null ? [] : { at: xs[at] as number, value }));
    const dots = points.map(
      ({ at, value }) =>
        html`<circle cx="${x(at)}" cy="${y(value)}" r="2.5"><title>${name}: ${formatNumber(value)}</title></circle>`,
    );
    const path = points.map(({ at, value }) => `${x(at)},${y(value)}`).join(' ');
    return html`<g class="series-${index}"><polyline points="${path}"/>${dots}</g>`;
  });
  const grid = yTicks.map(
    (tick) =>
      html`<line x1="${PLOT.left}" x2="${PLOT.right}" y1="${y(tick)}" y2="${y(tick)}"/><text x="${PLOT.left - 8}" y="${y(tick)}" dy="4" text-anchor="end">${formatNumber(tick)}</text>`,
  );
  const labels = xTicks.map(
    (tick) => html`<text x="${x(tick)}" y="${PLOT.bottom + 18}" text-anchor="middle">${formatNumber(tick)}</text>`,
  );
  const legend = Object.keys(series).map((name, index) => html`<span class="key series-${index}">${name}</span>`);

  return html`<figure><figcaption><b>${title}</b>${legend}</figcaption>
<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${title}">${grid}${labels}
<text x="${(PLOT.left + PLOT.right) / 2}" y="${HEIGHT - 4}" text-anchor="middle">${xLabel}</text>${lines}</svg></figure>`;
}
