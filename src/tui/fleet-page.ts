import { count, dollars } from '../protocol/figures.js';
import type { Activity, FleetWatch } from './fleet-watch.js';
import type { Page } from './page.js';
import { Selection } from './selection.js';
import { dim, inline, listed, type Style, sized, span, styled } from './text.js';
import { parseKey } from './toolkit.js';

const BARS = '▁▂▃▄▅▆▇█';
const STATE_STYLES: Record<Activity['state'], Style> = {
  waiting: 'yellow',
  running: 'cyan',
  ok: 'green',
  failed: 'red',
};

/** The whole runtime, live: its figures, and the turns that wait, run or have just ended. */
export class FleetPage implements Page {
  readonly hints = ['Enter opens the session', 'Esc back', '↑↓ move'];
  readonly #fleet: FleetWatch;
  readonly #open: (activity: Activity) => void;
  readonly #selection = new Selection();
  /** As they are on the screen, so that a key acts on what the person saw. */
  #shown: Activity[] = [];

  constructor(fleet: FleetWatch, open: (activity: Activity) => void) {
    this.#fleet = fleet;
    this.#open = open;
  }

  get title(): string[] {
    return this.#isHeld ? ['Fleet', 'list held', 'Home resumes'] : ['Fleet'];
  }

  render(width: number, height: number): string[] {
    const figures = this.#figures(width).slice(0, height - 3);
    if (!this.#isHeld) this.#shown = this.#fleet.activities;
    const head = columns(width - 3, 'STATE', 'FOR', 'AGENT', 'SESSION', '');
    const rows = this.#selection.render(this.#shown, width, height - figures.length - 2, rowOf);
    return [...figures, '', ...(rows.length > 0 ? [dim(`  ${head}`), ...rows] : [dim('  No turns yet.')])];
  }

  press(key: string): void {
    const selected = this.#shown[this.#selection.index];
    if (parseKey(key) !== 'enter') this.#selection.press(key, this.#shown.length);
    else if (selected) this.#open(selected);
  }

  paste(): void {}

  /** The list may move too fast to pick from, so it holds still once the cursor has left its first row. */
  get #isHeld(): boolean {
    return this.#selection.index > 0;
  }

  #figures(width: number): string[] {
    const { stats, rates, approvalCount } = this.#fleet;
    const { inputTokens, outputTokens, costUsd } = stats.usage;
    const room = width - 11;
    const figure = (value: number, name = ''): string => `${styled('bold', count(value))} ${name}`.trimEnd();
    const row = (name: string, ...items: string[]): string => `  ${dim(sized(name, 9))}${listed(items, room)}`;
    const rate = sized(figure(Math.round(rates.at(-1) ?? 0)), 7);
    return [
      row('Agents', figure(stats.agents)),
      row(
        'Now',
        figure(stats.activeTurns, 'running'),
        figure(stats.queuedTurns, 'queued'),
        figure(stats.parkedTurns, 'parked'),
        figure(approvalCount, 'to approve'),
      ),
      row('Ended', figure(stats.completedTurns, 'ok'), figure(stats.failedTurns, 'failed')),
      row('Turns/s', rate + styled('cyan', sparkline(rates.slice(-(room - 8))))),
      row(
        'Tokens',
        figure(inputTokens, 'in'),
        figure(outputTokens, 'out'),
        ...(costUsd === undefined ? [] : [styled('bold', dollars(costUsd))]),
      ),
      row(
        'Process',
        figure(Math.round(process.memoryUsage.rss() / 2 ** 20), 'MiB'),
        figure(stats.shards.length, stats.shards.length === 1 ? 'shard' : 'shards'),
        figure(stats.shardCrashes, 'crashed'),
      ),
    ];
  }
}

function sparkline(values: number[]): string {
  const peak = Math.max(...values) || 1;
  return values.map((value) => BARS[Math.ceil((value / peak) * (BARS.length - 1))]).join('');
}

function rowOf({ state, since, agentId, sessionId, detail }: Activity, width: number): string {
  const age = span(Date.now() - since);
  return columns(width, styled(STATE_STYLES[state], state), age, agentId, inline(sessionId), inline(detail));
}

/** A narrow screen has only the first three. */
function columns(width: number, state: string, age: string, agent: string, session: string, detail: string): string {
  const start = `${sized(state, 8)}${sized(age, 4)}`;
  if (width < 50) return start + agent;
  const size = Math.min(36, Math.floor((width - 12) * 0.32));
  return `${start}${sized(agent, size - 2)} ${sized(session, size)} ${detail}`;
}
