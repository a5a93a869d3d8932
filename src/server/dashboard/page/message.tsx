import { useState } from 'preact/hooks';
import { count } from '../../../protocol/figures.js';
import type { ImagePart, Message } from '../../../protocol/message.js';
import { Visible } from './visible.js';

const SHOWN_AT_FIRST = 3000;

function Clipped({ text, isProse }: { text: string; isProse?: boolean }) {
  const [isWhole, setWhole] = useState(false);
  return (
    <p dir={isProse ? 'auto' : 'ltr'}>
      <Visible text={isWhole ? text : text.slice(0, SHOWN_AT_FIRST).replace(/\p{Cs}$/u, '')} isProse={isProse} />
      {text.length > SHOWN_AT_FIRST && (
        <button type="button" class="link more" onClick={() => setWhole(!isWhole)}>
          {isWhole ? 'Show less' : `Show all ${count(text.length)} characters`}
        </button>
      )}
    </p>
  );
}

/** Fetching an image would tell its host who reads the transcript, and when. */
function Image({ url }: Pick<ImagePart, 'url'>) {
  if (url.startsWith('data:image/')) return <img src={url} alt="Attached to the message" />;
  return <Clipped text={`Image, not loaded: ${url}`} />;
}

export function MessageView({ message }: { message: Message }) {
  const { role, content } = message;
  const parts = typeof content === 'string' ? [{ type: 'text' as const, text: content }] : content;
  const isError = role === 'tool' && message.isError;
  return (
    <li class={`message ${role}`}>
      <h3 class={isError ? 'bad' : 'quiet'}>{isError ? 'tool error' : role}</h3>
      {parts.map((part) =>
        part.type === 'image' ? (
          <Image url={part.url} />
        ) : (
          part.text && <Clipped text={part.text} isProse={role !== 'tool'} />
        ),
      )}
      {role === 'assistant' &&
        message.toolCalls?.map((call) => <Clipped key={call.id} text={`→ ${call.name} ${call.arguments}`} />)}
    </li>
  );
}
