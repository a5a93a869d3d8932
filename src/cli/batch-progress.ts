import { SingleBar } from 'cli-progress';
import type { BatchProgress } from '../batch/index.js';
import { count, dollars } from '../protocol/figures.js';
import { printable } from '../protocol/printable.js';

const PLAIN_LINE_EVERY_MS = 5000;
const RATE_WINDOW_MS = 30_000;

export function duration(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function spending({ inputTokens, outputTokens, costUsd }: BatchProgress['usage']): string {
  return costUsd === undefined ? `${count(inputTokens + outputTokens)} tokens` : dollars(costUsd);
}

/** Shows a job's progress on stderr: a bar on a terminal, and elsewhere a plain line now and then. */
export class ProgressPrinter implements Disposable {
  readonly #bar = process.stderr.isTTY
    ? new SingleBar({
        format: '{bar} {text}',
        barsize: 16,
        barCompleteChar: '█',
        barIncompleteChar: '░',
        linewrap: true,
        clearOnComplete: true,
      })
    : undefined;
  readonly #recent: { at: number; done: number }[] = [];
  #printedAt = -Infinity;
  #isPaused = false;

  update({ total, ok, failed, resumed, usage, pausedBy }: BatchProgress): void {
    if (this.#recent.length === 0 && resumed > 0) this.say(`Resuming: ${count(resumed)} rows are already done.`);
    if (this.#isPaused !== (pausedBy !== undefined)) this.say(pausedBy ? `Paused: ${pausedBy}` : 'No longer paused.');
    this.#isPaused = pausedBy !== undefined;

    const at = performance.now();
    const done = ok + failed;
    const perSecond = this.#rate(at, done);
    const pace =
      perSecond > 0
        ? `${Number(perSecond.toPrecision(3))}/s, ${duration(((total - done) / perSecond) * 1000)} left`
        : 'waiting';
    const text = `${count(done)}/${count(total)} rows, ${pausedBy ? 'paused' : pace}, ${count(failed)} failed, ${spending(usage)}`;
    if (this.#bar?.isActive) this.#bar.update(done, { text });
    else if (this.#bar) this.#bar.start(total, done, { text });
    else if (at - this.#printedAt >= PLAIN_LINE_EVERY_MS) {
      this.#printedAt = at;
      console.error(text);
    }
  }

  /** The bar gives way to the line, and comes back with the next update. */
  say(line: string): void {
    this.#bar?.stop();
    console.error(printable(line));
  }

  [Symbol.dispose](): void {
    this.#bar?.stop();
  }

  #rate(at: number, done: number): number {
    const [first = { at, done }] = this.#recent;
    this.#recent.push({ at, done });
    if (at - first.at > RATE_WINDOW_MS) this.#recent.shift();
    return ((done - first.done) * 1000) / (at - first.at);
  }
}
