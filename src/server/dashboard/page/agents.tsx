import { useState } from 'preact/hooks';
import type { AgentSummary } from '../../../operations/shapes.js';
import { count } from '../../../protocol/figures.js';
import { Pager, usePages } from './pager.js';
import { useLive } from './use-live.js';

const PAGE = 50;

/** The list is one stop for Tab. The arrows move in it, from the search box down. */
function moveFocus(event: KeyboardEvent & { currentTarget: HTMLElement }): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>('input, li button')];
  stops[stops.indexOf(event.target as HTMLElement) + step]?.focus();
}

function Load({ agent: { activeTurns, queuedTurns } }: { agent: AgentSummary }) {
  if (activeTurns + queuedTurns === 0) return <small class="quiet">idle</small>;
  const parts = [activeTurns && `${count(activeTurns)} running`, queuedTurns && `${count(queuedTurns)} queued`];
  return <small class="good">{parts.filter(Boolean).join(', ')}</small>;
}

/** The server searches and pages, so the page holds as little for a large fleet as for a small one. */
export function Agents({ chosen, onChoose }: { chosen: string | undefined; onChoose(agent: string): void }) {
  const [search, setSearch] = useState('');
  const pages = usePages();
  const { value, refusal } = useLive('agent.list', { search, after: pages.after, limit: PAGE });
  const agents = value?.agents ?? [];
  const tabStop = agents.find(({ id }) => id === chosen) ?? agents[0];
  return (
    <section class="panel agents" aria-label="Agents" onKeyDown={moveFocus}>
      <header>
        <h2>Agents</h2>
        <span class="quiet">{value && count(value.total)}</span>
        <input
          type="search"
          aria-label="Search agents"
          placeholder="Search by id"
          spellcheck={false}
          onInput={({ currentTarget }) => {
            setSearch(currentTarget.value);
            pages.go([]);
          }}
        />
      </header>
      {refusal && <p class="note bad">{refusal}</p>}
      {value?.total === 0 && (
        <p class="note">{search ? `No agent's id has that in it.` : 'There are no agents yet.'}</p>
      )}
      <ul class="scroll" key={`${search} ${pages.after}`}>
        {agents.map((agent) => (
          <li key={agent.id}>
            <button
              type="button"
              class="agent"
              tabIndex={agent === tabStop ? 0 : -1}
              aria-current={agent.id === chosen}
              onClick={() => onChoose(agent.id)}
            >
              <b>{agent.id}</b>
              <small class="quiet">
                {agent.model} · {agent.access}
              </small>
              <Load agent={agent} />
            </button>
          </li>
        ))}
      </ul>
      <Pager of="agents" pages={pages} next={value?.next} />
    </section>
  );
}
