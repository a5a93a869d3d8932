import type { Settings } from '../options.js';
import { formatShare, formatNumber as n } from '../present/format.js';
import type { Figures } from '../report.js';
import { offersTool } from '../traffic/conversation.js';
import { CLIENT_LIMIT } from './recorder.js';

/** Lag matters once it is both long enough to tell from a timer's jitter, and a real part of the first-token time. */
const LAG_LIMITS = [
  { statistic: 'p50', leastMs: 10, share: 0.05 },
  { statistic: 'p99', leastMs: 50, share: 0.1 },
] as const;
const BUSY_CPU_SHARE = 0.9;
const CLIENT_FAULTS = [
  CLIENT_LIMIT.code,
  'WORKER_CRASHED',
  'STORE_FAILED',
  'EMFILE',
  'ENFILE',
  'EADDRNOTAVAIL',
  'ENOBUFS',
];
/** Below this share of the offered rate, the load was not the one that was asked for. */
const FULL_LOAD_SHARE = 0.8;
/** Each shard opens this many connections at a time. */
const CONNECTIONS_AT_ONCE = 128;

/** The signs that the client, and not the server, set the pace. */
export function clientTroubles({ client, ttftMs, errors, elapsedMs }: Figures): string[] {
  const troubles: string[] = [];
  const lag = LAG_LIMITS.find(
    ({ statistic, leastMs, share }) =>
      (client.lagMs[statistic] ?? 0) > Math.max(leastMs, share * (ttftMs[statistic] ?? 0)),
  );
  if (lag) troubles.push(`requests left ${n(client.lagMs[lag.statistic])} ms late at ${lag.statistic}`);
  if (client.cpuShare > BUSY_CPU_SHARE && elapsedMs >= 1000)
    troubles.push(`it used ${formatShare(client.cpuShare)} of this machine's CPU`);
  for (const { code, cause = code, count } of errors) {
    if (CLIENT_FAULTS.includes(cause) || CLIENT_FAULTS.includes(code))
      troubles.push(`${n(count)} requests failed here, with ${cause}`);
  }
  return troubles;
}

/** Each way in which the traffic was not what was asked for, or a figure is not what it seems. */
export function notesOn(figures: Figures, settings: Settings): string[] {
  const { ok, calls, toolRounds, usage, errors, compacted, tpotMs, offeredRate, sentRate, failedInWarmup } = figures;
  const { provider, outputTokens, concurrency = 0, requests = Infinity, warmupMs, turns } = settings;
  const troubles = clientTroubles(figures);
  const leastOutput = typeof outputTokens === 'number' ? outputTokens : outputTokens.min;
  const mostUsers = Math.ceil(requests / turns);
  const mayRefuseTools = errors.some(
    ({ code, status = 0 }) => code === 'STEP_LIMIT' || [400, 422, 500, 501].includes(status),
  );
  return [
    troubles.length > 0 &&
      `The client was the bottleneck: ${troubles.join('; ')}. The figures include that, so the server may do better than they show.`,
    settings.signal?.aborted && 'The test was interrupted. The figures cover what had ended by then.',
    failedInWarmup > 0 && `${n(failedInWarmup)} requests of the warm-up failed, and the figures leave them out.`,
    turns > 1 &&
      (sentRate ?? Infinity) < (offeredRate ?? 0) * FULL_LOAD_SHARE &&
      `Only ${n(sentRate)} of the ${n(offeredRate)} requests a second were sent, as later turns wait for answers. Warm up for as long as a conversation, and run for longer.`,
    provider.rateLimit &&
      `The provider has a rate limit, which may have held requests back. That wait counts as the client's lag.`,
    provider.fallbacks.length > 0 && 'The provider has fallbacks, so another server may have answered some requests.',
    calls.retries > 0 && `${n(calls.retries)} model calls were made again. The times include the attempts that failed.`,
    concurrency > mostUsers &&
      `${n(requests)} requests keep only ${n(mostUsers)} of the ${n(concurrency)} conversations busy.`,
    Math.min(concurrency, mostUsers) > CONNECTIONS_AT_ONCE &&
      warmupMs === 0 &&
      `With no warm-up, the first requests waited for connections, which each worker opens ${CONNECTIONS_AT_ONCE} at a time.`,
    offersTool(settings) &&
      toolRounds.asText > 0 &&
      `The model did not call the tool in ${n(toolRounds.asText)} of ${n(toolRounds.planned)} rounds, so those results went as messages.`,
    toolRounds.byModel + toolRounds.asText > toolRounds.planned &&
      `The model made ${n(toolRounds.byModel + toolRounds.asText - toolRounds.planned)} more tool rounds than planned.`,
    offersTool(settings) &&
      mayRefuseTools &&
      `If the errors come from the server's handling of tools, use the tool mode 'text'.`,
    compacted > 0 &&
      `In ${n(compacted)} requests the conversation outgrew the model's window, and was summarised by an extra model call.`,
    ok > 0 &&
      (calls.outputTokens.p90 ?? 0) < leastOutput * 0.8 &&
      `Replies averaged ${n(calls.outputTokens.mean)} tokens, of ${n(leastOutput)} allowed. Some servers fill the limit if the extra body has "ignore_eos": true.`,
    ok > 0 && tpotMs.count === 0 && 'Every reply came in one chunk, so there is no time for each token.',
    ok > 0 && usage.estimated && 'Some token counts are estimates, where the server gave none.',
  ].filter((note) => typeof note === 'string');
}
