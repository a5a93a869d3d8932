import { type Cell, captionOf, formatCell, type Results, type Row } from './rows.ts';

const COLUMNS = 2;
const MARGIN = 24;
const HEADER_HEIGHT = 80;
const PANEL = { width: 460, titleHeight: 30, gap: 26 };
const BAR = { left: 104, maxWidth: 220, height: 14, pitch: 20 };
const COLOUR = { rookery: '#2458d3', peer: '#aab2bf', ink: '#1b1f27', faint: '#5d6675' };

const escapeXml = (content: string): string => content.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function text(x: number, y: number, content: string, attributes = ''): string {
  return `<text x="${x}" y="${y}" ${attributes}>${escapeXml(content)}</text>`;
}

function bar(cell: Cell, index: number, longest: number): string {
  const isOurs = cell.subject === 'rookery';
  const top = PANEL.titleHeight + index * BAR.pitch;
  const baseline = top + BAR.height - 3;
  const width = cell.value && cell.value > 0 ? Math.max(Math.round((cell.value / longest) * BAR.maxWidth), 1) : 0;
  const weight = isOurs ? 'font-weight="bold"' : '';
  return [
    text(BAR.left - 8, baseline, cell.subject, `text-anchor="end" ${weight}`),
    `<rect x="${BAR.left}" y="${top}" width="${width}" height="${BAR.height}" fill="${isOurs ? COLOUR.rookery : COLOUR.peer}"/>`,
    text(BAR.left + width + 6, baseline, formatCell(cell), weight),
  ].join('');
}

function panel({ label, higherIsBetter, cells }: Row): string {
  const longest = Math.max(...cells.map(({ value = 0 }) => value));
  return [
    text(0, 4, label, 'font-size="14" font-weight="bold"'),
    text(0, 20, higherIsBetter ? 'Higher is better' : 'Lower is better', `font-size="11" fill="${COLOUR.faint}"`),
    ...cells.map((cell, index) => bar(cell, index, longest)),
  ].join('\n');
}

/** A panel of bars for each figure that has a target against the peers. Each is linear, from zero. */
export function renderChart(results: Results, rows: Row[]): string {
  const charted = rows.filter(({ target }) => target?.of === 'ratio');
  const panelHeight = PANEL.titleHeight + Object.keys(results.versions).length * BAR.pitch + PANEL.gap;
  const width = 2 * MARGIN + COLUMNS * PANEL.width;
  const height = HEADER_HEIGHT + Math.ceil(charted.length / COLUMNS) * panelHeight;
  const panels = charted.map((row, index) => {
    const x = MARGIN + (index % COLUMNS) * PANEL.width;
    const y = HEADER_HEIGHT + Math.floor(index / COLUMNS) * panelHeight;
    return `<g transform="translate(${x} ${y})">\n${panel(row)}\n</g>`;
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="12" fill="${COLOUR.ink}">`,
    '<title>Rookery and its peers</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(MARGIN, 30, 'Rookery and its peers', 'font-size="18" font-weight="bold"'),
    text(MARGIN, 48, captionOf(results), `fill="${COLOUR.faint}"`),
    ...panels,
    '</svg>',
  ].join('\n');
}
