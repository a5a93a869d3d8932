import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Approval } from '../../../index.js';
import { count } from '../../../protocol/figures.js';
import { ApprovalCard } from './approval-card.js';
import type { Place } from './transcript.js';
import { useLive } from './use-live.js';

const MOST_SHOWN = 25;

interface Shown {
  cards: Approval[];
  /** Counts the times that cards have been taken out, which alone can move the others. */
  layout: number;
}

/** New calls go at the end, whatever their order on the server. */
function merged({ cards, layout }: Shown, waiting: Approval[], keepsSettled: boolean): Shown {
  const isIn = (list: Approval[], { id }: Approval): boolean => list.some((each) => each.id === id);
  const kept = cards.filter((card) => keepsSettled || isIn(waiting, card));
  return {
    cards: [...kept, ...waiting.filter((call) => !isIn(kept, call))].slice(0, MOST_SHOWN),
    layout: kept.length < cards.length ? layout + 1 : layout,
  };
}

/**
 * A click must reach the call that was read. So no card leaves while the pointer or the keyboard is in the list, and
 * the buttons do nothing for a moment after one has left.
 */
export function Approvals({ onOpen }: { onOpen(place: Place): void }) {
  const { value, refusal } = useLive('approval.list', { limit: MOST_SHOWN });
  const { approvals: waiting = [], total = 0 } = value ?? {};
  const list = useRef<HTMLUListElement>(null);
  const [shown, setShown] = useState<Shown>({ cards: [], layout: 0 });

  useLayoutEffect(() => {
    const isInUse = list.current?.matches(':hover, :has(:focus-visible)') ?? false;
    setShown((before) => merged(before, waiting, isInUse));
  }, [value]);

  useEffect(() => {
    document.title = total > 0 ? `(${count(total)}) Rookery` : 'Rookery';
  }, [total]);

  const waitingIds = new Set(waiting.map(({ id }) => id));
  const unshown = total - shown.cards.filter(({ id }) => waitingIds.has(id)).length;
  return (
    <section class="panel approvals" aria-label="Approvals">
      <header>
        <h2>Approvals</h2>
        <span class={total > 0 ? 'badge' : 'quiet'}>{value && count(total)}</span>
        {unshown > 0 && <span class="quiet">{count(unshown)} not shown</span>}
        {shown.cards.some(({ id }) => !waitingIds.has(id)) && (
          <button type="button" class="link" onClick={() => setShown(merged(shown, waiting, false))}>
            Clear settled
          </button>
        )}
      </header>
      {value && shown.cards.length === 0 && <p class="note">No call waits for a decision.</p>}
      <ul class="scroll" ref={list}>
        {shown.cards.map((approval) => (
          <ApprovalCard
            key={approval.id}
            approval={approval}
            isWaiting={waitingIds.has(approval.id)}
            layout={shown.layout}
            onOpen={onOpen}
          />
        ))}
      </ul>
      {refusal && <p class="note bad">{refusal}</p>}
    </section>
  );
}
