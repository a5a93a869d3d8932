import { useLayoutEffect, useState } from 'preact/hooks';
import type { FleetStats } from '../../../operations/stats.js';
import { count, dollars } from '../../../protocol/figures.js';
import { Agents } from './agents.js';
import { Approvals } from './approvals.js';
import { Charts } from './charts.js';
import { type Sample, withSample } from './history.js';
import { type Place, Transcript } from './transcript.js';
import { useLive } from './use-live.js';

function totalsOf({ completedTurns, failedTurns, usage }: FleetStats): string {
  const totals = [
    `${count(completedTurns)} turns done`,
    `${count(failedTurns)} failed`,
    `${count(usage.inputTokens + usage.outputTokens)} tokens`,
  ];
  if (usage.costUsd !== undefined) totals.push(`${dollars(usage.costUsd)} spent`);
  return totals.join(' · ');
}

export function Fleet({ onSignOut }: { onSignOut(): void }) {
  const stats = useLive('stats.get', {});
  const trouble = stats.isUnreachable ? 'Disconnected' : stats.refusal;
  const [history, setHistory] = useState<Sample[]>([]);
  const [place, setPlace] = useState<Place>();
  useLayoutEffect(() => setHistory((before) => withSample(before, trouble ? undefined : stats.value)), [stats]);
  return (
    <>
      <header class="top">
        <h1>Rookery</h1>
        <output class={trouble ? 'connection lost' : 'connection good'} aria-label="Connection" title={trouble}>
          {trouble ?? (stats.value ? 'Live' : 'Connecting…')}
        </output>
        <span class="quiet totals">{stats.value && totalsOf(stats.value)}</span>
        <button type="button" class="link" onClick={onSignOut}>
          Sign out
        </button>
      </header>
      <main class={trouble ? 'fleet stale' : 'fleet'}>
        <Charts history={history} />
        <Approvals onOpen={setPlace} />
        <Agents chosen={place?.agent} onChoose={(agent) => setPlace({ agent })} />
        <Transcript place={place} />
      </main>
    </>
  );
}
