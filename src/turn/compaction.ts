import type { Message } from '../protocol/message.js';
import { conversationTokens, LIKELY, messageTokens } from './estimate.js';
import type { ModelCaller } from './model-call.js';
import { clipLongest, summarise } from './summary.js';

/** The share of the room that recent messages keep, word for word. */
const KEPT_SHARE = 0.25;
/** The share that the latest tool results may have, if they are what fills it. */
const RESULTS_SHARE = 0.5;

const SUMMARY_HEADING = '[The earlier part of this conversation was too long to keep. This is a summary of it.]';
const ACKNOWLEDGEMENT: Message = { role: 'assistant', content: 'Understood. I will go on from that summary.' };

/** In estimated tokens, each of which is `scale` real ones. */
export interface Room {
  window: number;
  /** What is left of the window for messages. */
  messages: number;
  /** A summary of less would gain too little for what it costs. */
  leastWorthSummarising: number;
  scale: number;
}

/**
 * Replaces the older part of a sendable conversation with a summary. The turn's own message, at `asked`, the
 * latest user message and the latest step are always kept, and no cut falls between a call and its results. Resolves to undefined if nothing can go.
 */
export async function compact(
  caller: ModelCaller,
  messages: Message[],
  asked: number,
  room: Room,
): Promise<Message[] | undefined> {
  const pinned = [asked, messages.findLastIndex(({ role }) => role === 'user')];
  const cut = findCut(messages, asked, room.messages * KEPT_SHARE);
  const older = messages.slice(0, cut).filter((_, at) => !pinned.includes(at));
  const recent = messages.filter((_, at) => at >= cut || pinned.includes(at));
  const kept = clipResults(recent, room.messages * RESULTS_SHARE);
  if (conversationTokens(older) < room.leastWorthSummarising) {
    return kept === recent ? undefined : clipResults(messages, room.messages * RESULTS_SHARE);
  }

  const summary = await summarise(caller, older, room.window, room.scale);
  return [{ role: 'user', content: `${SUMMARY_HEADING}\n\n${summary}` }, ACKNOWLEDGEMENT, ...kept];
}

/** Where the kept messages start: at a user message or, within the running turn, at a step. */
function findCut(messages: Message[], asked: number, keptTokens: number): number {
  let cut: number | undefined;
  let tokens = 0;
  for (let at = messages.length - 1; at >= 0; at--) {
    const message = messages[at] as Message;
    tokens += messageTokens(message);
    if (cut !== undefined && tokens > keptTokens) break;
    if (message.role === 'user' || (message.role === 'assistant' && at > asked)) cut = at;
  }
  return cut ?? 0;
}

function clipResults(messages: Message[], tokens: number): Message[] {
  const results = messages.filter((message) => message.role === 'tool');
  const resultTokens = conversationTokens(results);
  if (resultTokens <= tokens) return messages;
  const texts = results.map(({ content }) => content);
  const length = texts.reduce((sum, text) => sum + text.length, 0);
  const clipped = clipLongest(texts, Math.min((length * tokens) / resultTokens, tokens * LIKELY.bytesAToken)).values();
  return messages.map((message) =>
    message.role === 'tool' ? { ...message, content: clipped.next().value ?? '' } : message,
  );
}
