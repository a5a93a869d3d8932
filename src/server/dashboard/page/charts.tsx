import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import Plot from 'uplot';
import { dollars } from '../../../protocol/figures.js';
import type { Sample } from './history.js';

interface Line {
  label: string;
  /** A custom property of the style sheet. */
  colour: 'accent' | 'warn' | 'bad';
  read(sample: Sample): number | undefined;
}

interface Figure {
  title: string;
  format(value: number): string;
  lines: Line[];
}

const short = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 }).format;

const FIGURES: Figure[] = [
  {
    title: 'Turns a second',
    format: short,
    lines: [
      { label: 'done', colour: 'accent', read: ({ rates }) => rates?.completed },
      { label: 'failed', colour: 'bad', read: ({ rates }) => rates?.failed },
    ],
  },
  {
    title: 'Latency',
    format: (ms) => (ms < 1000 ? `${short(ms)} ms` : `${short(ms / 1000)} s`),
    lines: [
      { label: 'p50', colour: 'accent', read: ({ stats }) => stats?.latencyMs?.p50 },
      { label: 'p99', colour: 'warn', read: ({ stats }) => stats?.latencyMs?.p99 },
    ],
  },
  {
    title: 'Queue',
    format: short,
    lines: [
      { label: 'running', colour: 'accent', read: ({ stats }) => stats && stats.activeTurns + stats.parkedTurns },
      { label: 'queued', colour: 'warn', read: ({ stats }) => stats?.queuedTurns },
    ],
  },
  {
    title: 'Memory',
    format: (mib) => `${Math.round(mib)} MiB`,
    lines: [{ label: 'resident', colour: 'accent', read: ({ stats }) => stats && stats.rssBytes / 2 ** 20 }],
  },
];

const SPEND: Figure = {
  title: 'Spend',
  format: dollars,
  lines: [{ label: 'a minute', colour: 'accent', read: ({ rates }) => rates && rates.costUsd * 60 }],
};

/** For a fleet whose providers have no price. */
const SPEND_IN_TOKENS: Figure = {
  title: 'Spend',
  format: short,
  lines: [{ label: 'tokens a second', colour: 'accent', read: ({ rates }) => rates?.tokens }],
};

const LEAST_SECONDS = 30;

/** Read at each draw, so that the charts follow a change between light and dark. */
function themed(name: string, opacity = ''): () => string {
  return () => getComputedStyle(document.body).getPropertyValue(`--${name}`) + opacity;
}

function optionsFor({ format, lines }: Figure, onPoint: (at: number | undefined) => void): Plot.Options {
  const axis = { stroke: themed('quiet'), font: '11px system-ui, sans-serif', ticks: { show: false }, gap: 4 };
  return {
    width: 0,
    height: 0,
    padding: [8, 4, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
    scales: {
      x: { time: false, range: ({ data: [times] }) => [Math.min(times[0] ?? 0, -LEAST_SECONDS), 0] },
      y: { range: (_plot, _least, most) => [0, most * 1.15 || 1] },
    },
    axes: [
      {
        ...axis,
        size: 20,
        space: 42,
        grid: { show: false },
        incrs: [10, 15, 30, 60, 120],
        values: (_plot, ticks) => ticks.map((time) => (time === 0 ? '' : time % 60 ? `${time} s` : `${time / 60} min`)),
      },
      {
        ...axis,
        size: 58,
        space: 18,
        grid: { stroke: themed('line'), width: 1 },
        values: (_plot, ticks) => ticks.map(format),
      },
    ],
    series: [
      {},
      ...lines.map(({ colour }, at) => ({
        stroke: themed(colour),
        fill: at === 0 ? themed(colour, '1f') : undefined,
        width: 1.5,
        points: { show: false },
      })),
    ],
  };
}

function Chart({ figure, history }: { figure: Figure; history: Sample[] }) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<Plot>(null);
  const [pointedAt, setPointedAt] = useState<number>();

  useLayoutEffect(() => {
    const element = box.current as HTMLElement;
    const made = new Plot(optionsFor(figure, setPointedAt), [[], ...figure.lines.map(() => [])], element);
    plot.current = made;
    const sizes = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: element.clientHeight }));
    sizes.observe(element);
    return () => {
      sizes.disconnect();
      made.destroy();
    };
  }, [figure]);

  useLayoutEffect(() => {
    const now = history.at(-1)?.time ?? 0;
    const lines = figure.lines.map(({ read }) => history.map((sample) => read(sample) ?? null));
    plot.current?.setData([history.map(({ time }) => time - now), ...lines]);
  }, [figure, history]);

  const sample = history.at(pointedAt ?? -1);
  return (
    <section class="panel chart" aria-label={figure.title}>
      <h2>{figure.title}</h2>
      <p>
        {figure.lines.map(({ label, colour, read }) => {
          const value = sample && read(sample);
          return (
            <span key={label}>
              <b class={colour}>{value === undefined ? '–' : figure.format(value)}</b> {label}
            </span>
          );
        })}
      </p>
      <div class="plot" ref={box} aria-hidden="true" />
    </section>
  );
}

export function Charts({ history }: { history: Sample[] }) {
  const isPriced = history.some(({ stats }) => stats?.usage.costUsd !== undefined);
  return (
    <div class="charts">
      {[...FIGURES, isPriced ? SPEND : SPEND_IN_TOKENS].map((figure) => (
        <Chart key={figure.title} figure={figure} history={history} />
      ))}
    </div>
  );
}
