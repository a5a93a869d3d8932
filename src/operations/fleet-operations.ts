import type { Module } from '../index.js';
import { is, optionChecker } from '../protocol/options.js';
import { isProvider } from '../supervisor/providers/provider-options.js';
import type { Offer } from './agent-spec.js';
import { agentOperations } from './agents.js';
import { approvalOperations } from './approvals.js';
import { RecentLatency } from './recent-latency.js';
import { Roster } from './roster.js';
import { sessionOperations } from './sessions.js';
import { statsOperation } from './stats.js';
import { turnOperations } from './turns.js';

const checkOffer = optionChecker<Offer>('fleetOperations', {
  templates: is.mapOf(is.object),
  providers: is.mapOf(isProvider),
});

/** The operations on agents, turns, sessions, approvals and stats, and the stored agents that callers made with them. */
export function fleetOperations(offer: Offer = {}): Module {
  checkOffer(offer);
  const latency = new RecentLatency();
  let roster: Roster | undefined;
  const groups = [agentOperations, turnOperations, sessionOperations, approvalOperations];
  return {
    name: 'fleet',
    operations: [...groups.flatMap((group) => group(() => roster as Roster)), statsOperation(latency)],
    start(host) {
      host.runtime.events.on('turn-ended', ({ durationMs }) => latency.record(durationMs));
      roster = new Roster(host, offer);
      return roster.restore();
    },
    resolveAgent: (id) => roster?.resolve(id),
    purge: (id) => roster?.forget(id),
    stop: () => roster?.close(),
  };
}
