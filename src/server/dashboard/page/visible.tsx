import { useMemo } from 'preact/hooks';
import { UNSEEN } from '../../../protocol/unseen.js';

/** Prose keeps what emoji, joined scripts and typography need. */
const UNSEEN_IN_PROSE = new RegExp(String.raw`(?!\r\n|[\p{Zs}\u200c\u200d\ufe0f])${UNSEEN.source}`, 'gu');

/** Past this many they are still spelled out, but get no element each. */
const MOST_MARKS = 500;

const spelled = (character: string): string =>
  `⟨U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}⟩`;

function revealed(text: string, unseen: RegExp) {
  const parts = [];
  let from = 0;
  for (const { 0: character, index } of text.matchAll(unseen)) {
    if (parts.length === MOST_MARKS * 2) break;
    parts.push(text.slice(from, index), <mark>{spelled(character)}</mark>);
    from = index + character.length;
  }
  return [...parts, text.slice(from).replace(unseen, spelled)];
}

/** Text from a model or a user, with its hidden characters spelled out. */
export function Visible({ text, isProse = false }: { text: string; isProse?: boolean }) {
  return useMemo(
    () => <span class={isProse ? 'prose' : 'exact'}>{revealed(text, isProse ? UNSEEN_IN_PROSE : UNSEEN)}</span>,
    [text, isProse],
  );
}

/** The same, for a place that holds no elements. */
export const plainlyVisible = (text: string): string => text.replace(UNSEEN, spelled);
