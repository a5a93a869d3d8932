import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Runtime, Stats, TurnEnded } from '../index.js';
import type { Exchange } from './exchange.js';

type Reading = [name: string, help: string, read: (stats: Stats) => number];

const GAUGES: Reading[] = [
  ['rookery_agents', 'Registered agents.', ({ agents }) => agents],
  ['rookery_active_turns', 'Turns that are running.', ({ activeTurns }) => activeTurns],
  ['rookery_parked_turns', 'Turns that wait on a limit, a person or another agent.', ({ parkedTurns }) => parkedTurns],
  ['rookery_queued_turns', 'Messages that wait in mailboxes.', ({ queuedTurns }) => queuedTurns],
  ['rookery_shards', 'Shard threads that have started.', ({ shards }) => shards.length],
  ['process_resident_memory_bytes', 'Resident memory of the process.', () => process.memoryUsage.rss()],
];

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

const COUNTERS: Reading[] = [
  ['rookery_completed_turns_total', 'Turns that answered.', ({ completedTurns }) => completedTurns],
  ['rookery_failed_turns_total', 'Turns that failed.', ({ failedTurns }) => failedTurns],
  ['rookery_input_tokens_total', 'Tokens sent to models.', ({ usage }) => usage.inputTokens],
  ['rookery_output_tokens_total', 'Tokens that models generated.', ({ usage }) => usage.outputTokens],
  ['rookery_cost_usd_total', 'Dollars spent on providers that have a price.', ({ usage }) => usage.costUsd ?? 0],
  ['rookery_shard_crashes_total', 'Shards that were replaced.', ({ shardCrashes }) => shardCrashes],
  ['rookery_store_restarts_total', 'Times that the store thread was replaced.', ({ storeRestarts }) => storeRestarts],
  ['process_cpu_seconds_total', 'CPU time of the process.', cpuSeconds],
];

/** `GET /metrics`. No label names an agent, so its size does not grow with the fleet. */
export class Metrics {
  readonly #runtime: Runtime;
  readonly #registry = new Registry();
  readonly #durations = new Histogram({
    name: 'rookery_turn_duration_seconds',
    help: 'From when a message was sent to its outcome.',
    buckets: [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600],
    registers: [this.#registry],
  });
  readonly #errors = new Counter({
    name: 'rookery_turn_errors_total',
    help: 'Turns that failed, by error code.',
    labelNames: ['code'],
    registers: [this.#registry],
  });

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    const registers = [this.#registry];
    for (const [Kind, readings] of [
      [Gauge, GAUGES],
      [Counter, COUNTERS],
    ] as const) {
      for (const [name, help, read] of readings) {
        const collect = (): void => {
          metric.reset();
          metric.inc(read(runtime.stats()));
        };
        const metric = new Kind({ name, help, registers, collect });
      }
    }
    runtime.events.on('turn-ended', this.#observe);
  }

  async respond({ reply }: Exchange): Promise<Response> {
    return reply.text(200, await this.#registry.metrics(), { 'content-type': this.#registry.contentType });
  }

  close(): void {
    this.#runtime.events.off('turn-ended', this.#observe);
  }

  readonly #observe = ({ durationMs, error }: TurnEnded): void => {
    this.#durations.observe(durationMs / 1000);
    if (error) this.#errors.inc({ code: error.code });
  };
}
