import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Message } from '../../../protocol/message.js';
import { MessageView } from './message.js';
import { Pager, usePages } from './pager.js';
import { useLive } from './use-live.js';
import { plainlyVisible } from './visible.js';

export interface Place {
  agent: string;
  /** Default: the one that changed last. */
  session?: string;
}

const SESSIONS_A_PAGE = 200;
const MESSAGES_AT_FIRST = 100;
const NEAR_END_PX = 40;

/** A message has no id, and its place moves as the session grows. So its key is its text, and which repeat it is. */
function keysOf(messages: Message[]): string[] {
  const repeats = new Map<string, number>();
  return messages.map((message) => {
    const text = JSON.stringify(message);
    const repeat = (repeats.get(text) ?? 0) + 1;
    repeats.set(text, repeat);
    return `${repeat} ${text}`;
  });
}

function Messages({ agent, session }: Required<Place>) {
  const [last, setLast] = useState(MESSAGES_AT_FIRST);
  const { value, refusal } = useLive('session.messages', { agent, session, last });
  const { messages = [], hasEarlier } = value ?? {};
  const keys = useMemo(() => keysOf(messages), [value]);

  const log = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) log.current?.scrollTo(0, log.current.scrollHeight);
  }, [keys[0], keys.at(-1)]);

  return (
    <div
      class="scroll"
      role="log"
      aria-label="Messages"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      ref={log}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      }}
    >
      {refusal && <p class="note bad">{refusal}</p>}
      {value?.messages.length === 0 && <p class="note">Nothing is stored in this session yet.</p>}
      {hasEarlier && (
        <button type="button" class="earlier" onClick={() => setLast(last * 2)}>
          Show earlier messages
        </button>
      )}
      <ol>
        {messages.map((message, at) => (
          <MessageView key={keys[at]} message={message} />
        ))}
      </ol>
    </div>
  );
}

function Sessions({ agent, session: asked }: Place) {
  const pages = usePages();
  const { value, refusal } = useLive('session.list', {
    agent,
    order: 'recent',
    after: pages.after,
    limit: SESSIONS_A_PAGE,
  });
  const ids = value?.sessions.map(({ id }) => id) ?? [];
  const [session, setSession] = useState(asked);
  // The choice is made once, so that a busy agent's other sessions do not take the reader's place.
  useLayoutEffect(() => setSession(session ?? ids[0]), [ids[0]]);
  return (
    <>
      <header>
        <h2>{agent}</h2>
        {session !== undefined && (
          <select aria-label="Session" value={session} onChange={(event) => setSession(event.currentTarget.value)}>
            {[...new Set([session, ...ids])].map((id) => (
              <option key={id} value={id}>
                {plainlyVisible(id)}
              </option>
            ))}
          </select>
        )}
      </header>
      {session === undefined ? (
        <p class={refusal ? 'note bad' : 'note'}>{refusal ?? (value && 'This agent has no sessions yet.')}</p>
      ) : (
        <Messages key={session} agent={agent} session={session} />
      )}
      <Pager of="sessions" pages={pages} next={value?.next} />
    </>
  );
}

export function Transcript({ place }: { place: Place | undefined }) {
  const panel = useRef<HTMLElement>(null);
  // On a narrow window it is below the fold.
  useLayoutEffect(() => {
    if (place) panel.current?.scrollIntoView({ block: 'nearest' });
  }, [place]);
  return (
    <section class="panel transcript" aria-label="Transcript" ref={panel}>
      {place ? (
        <Sessions key={place} {...place} />
      ) : (
        <>
          <header>
            <h2>Transcript</h2>
          </header>
          <p class="note">Choose an agent to read its sessions.</p>
        </>
      )}
    </section>
  );
}
