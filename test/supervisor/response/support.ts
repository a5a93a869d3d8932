import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { AbstractChat, DefaultChatTransport } from 'ai';
import { createParser } from 'eventsource-parser';
import { onTestFinished } from 'vitest';

/** The data of each frame, as an SSE parser reads it. */
export async function framesIn(response) {
  const frames = [];
  const onEvent = ({ event, data }) => frames.push(data === '[DONE]' ? data : { event, ...JSON.parse(data) });
  createParser({ onEvent }).feed(await response.text());
  return frames;
}

/** What `useChat` runs on, with its state in a plain object. `options` are those of its transport. */
export function chatWith(options) {
  const state = {
    status: 'ready',
    messages: [],
    pushMessage: (message) => state.messages.push(message),
    replaceMessage: (at, message) => state.messages.splice(at, 1, message),
    snapshot: structuredClone,
  };
  return new (class extends AbstractChat {})({ state, transport: new DefaultChatTransport(options) });
}

/** The parts of the last message, without the marks between steps. */
export function partsOf(chat) {
  return chat.lastMessage.parts.filter(({ type }) => type !== 'step-start');
}

/** Answers every request with `fetch`, on a real socket. */
export async function listen(fetch) {
  const server = serve({ fetch, port: 0, hostname: '127.0.0.1', overrideGlobalObjects: false });
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

export const LOOKS_LIKE_SSE = 'a\n\ndata: [DONE]\n\nevent: done\r\ndata: {"type":"finish"}\r\r: \u2028\0 \u{1F426}';
