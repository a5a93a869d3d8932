import { checkBudgetable, Ledger } from '../traffic/budget.js';
import type { Obstacle } from '../traffic/line.js';
import type { TurnJob } from './turn-job.js';

/** The budgets that a turn is charged to, narrowest first. Throws if one could not bound it. */
export function ledgersFor({ agent, fleet, settings, lineage, request, ledgers: none }: TurnJob): readonly Ledger[] {
  if (!request.budget && !settings.budget && !fleet.ledger && !lineage?.ledgers.length) return none;
  if (settings.budget) agent.ledger ??= new Ledger('agent', settings.budget, agent.id);
  const own = request.budget && new Ledger('turn', request.budget);
  const ledgers = [...new Set([own, agent.ledger, ...(lineage?.ledgers ?? []), fleet.ledger])].filter(
    (ledger) => !!ledger,
  );
  const { model = settings.model, extraBody } = request.options;
  for (const ledger of ledgers) checkBudgetable('The turn', ledger.budget, settings.provider, { model, extraBody });
  return ledgers;
}

/** The limit or budget, if any, at which so many requests wait that this turn is better left in its mailbox. */
export function obstacleFor({ fleet, agent, request }: TurnJob): Obstacle | undefined {
  const { provider, model = provider.model } = agent.settings;
  const lane = fleet.lanes.find(provider, request.options.model ?? model);
  if (lane?.line.isCongested) return lane.line;
  for (const fallback of provider.fallbacks) {
    const { line } = fleet.lanes.find(fallback, fallback.model) ?? {};
    if (line?.isCongested) return line;
  }
  if (agent.ledger?.line.isCongested) return agent.ledger.line;
  return fleet.ledger?.line.isCongested ? fleet.ledger.line : undefined;
}
