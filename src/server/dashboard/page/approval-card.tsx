import { useContext, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Approval, Decision } from '../../../index.js';
import { Refused } from './rpc.js';
import type { Place } from './transcript.js';
import { Server } from './use-live.js';
import { Visible } from './visible.js';

/** Longer than it takes to see that something has moved, and to hold back a click. */
const STILL_MS = 1000;

const MOST_INDENTED = 10_000;

const CLOCK = { timeStyle: 'short', hourCycle: 'h23' } as const;

const CHOICES: { decision: Decision; label: string; done: string; title?: string }[] = [
  { decision: 'deny', label: 'Deny', done: 'Denied' },
  {
    decision: 'always',
    label: 'Always',
    done: 'Approved, now and later',
    title: `Also approve this agent's later calls of the tool. For shell, only this exact command.`,
  },
  { decision: 'approve', label: 'Approve', done: 'Approved' },
];

/** Indenting can make nested input many times as long. */
function jsonOf(input: unknown): string {
  const compact = JSON.stringify(input);
  return compact.length > MOST_INDENTED ? compact : JSON.stringify(input, null, 2);
}

/** False for a moment after it first shows, and after each change of `layout`. */
function useStillness(layout: unknown): boolean {
  const [still, setStill] = useState<{ layout: unknown }>();
  useLayoutEffect(() => {
    const timer = setTimeout(() => setStill({ layout }), STILL_MS);
    return () => clearTimeout(timer);
  }, [layout]);
  return still !== undefined && still.layout === layout;
}

interface Props {
  approval: Approval;
  isWaiting: boolean;
  /** Changes whenever the list's cards may have moved. */
  layout: unknown;
  onOpen(place: Place): void;
}

/** Its height never changes, so that settling one call moves no other. */
export function ApprovalCard({ approval, isWaiting, layout, onOpen }: Props) {
  const { id, agentId: agent, sessionId: session, tool, input, expiresAt } = approval;
  const call = useContext(Server);
  const [outcome, setOutcome] = useState<{ text: string; isSettled: boolean }>();
  const isSending = useRef(false);
  const isOpen = isWaiting && !outcome?.isSettled;
  const isArmed = useStillness(layout) && isOpen;
  const json = useMemo(() => jsonOf(input), [id]);

  const decide = async (decision: Decision, done: string): Promise<void> => {
    if (!isArmed || isSending.current) return;
    isSending.current = true;
    try {
      await call('approval.decide', { agent, id, decision });
      setOutcome({ text: done, isSettled: true });
    } catch (thrown) {
      setOutcome({ text: thrown instanceof Refused ? thrown.message : 'No answer from the server', isSettled: false });
      isSending.current = false;
    }
  };

  const status =
    outcome?.text ?? (isWaiting ? `Expires ${new Date(expiresAt).toLocaleTimeString([], CLOCK)}` : 'No longer listed');
  return (
    <li class={isOpen ? 'approval' : 'approval settled'}>
      <h3>
        <Visible text={tool} />
        <button type="button" class="link" title="Open its transcript" onClick={() => onOpen({ agent, session })}>
          {agent}
        </button>
      </h3>
      <pre>
        <Visible text={json} />
      </pre>
      <footer>
        <output class={outcome?.isSettled === false ? 'bad' : 'quiet'} title={status}>
          {status}
        </output>
        {CHOICES.map(({ decision, label, done, title }) => (
          <button
            key={decision}
            type="button"
            class={decision}
            title={title}
            aria-disabled={!isArmed}
            onClick={() => decide(decision, done)}
          >
            {label}
          </button>
        ))}
      </footer>
    </li>
  );
}
