import type { IncomingMessage } from 'node:http';
import { createParser } from 'eventsource-parser';
import { LIMITS } from '../../protocol/limits.js';
import { TooLarge } from '../faults.js';

/** Where a stream of events has got to, and so how to take it up again. */
export interface Bookmark {
  lastEventId?: string;
  retryMs?: number;
}

export function isEventStream({ statusCode, headers }: IncomingMessage): boolean {
  return statusCode === 200 && /^text\/event-stream/i.test(headers['content-type'] ?? '');
}

/** Hands on a body until it ends or breaks off. What `take` throws ends it too, and is thrown. */
function pump(response: IncomingMessage, take: (text: string) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    response
      .setEncoding('utf8')
      .on('error', () => resolve())
      .on('close', resolve);
    response.on('data', (text: string) => {
      try {
        take(text);
      } catch (thrown) {
        reject(thrown);
        response.destroy();
      }
    });
  });
}

export async function readText(response: IncomingMessage): Promise<string> {
  let body = '';
  await pump(response, (text) => {
    body += text;
    if (body.length > LIMITS.frameBytes) throw new TooLarge();
  });
  return body;
}

export function readEvents(response: IncomingMessage, bookmark: Bookmark, take: (data: string) => void): Promise<void> {
  const parser = createParser({
    maxBufferSize: LIMITS.frameBytes,
    onError({ type }) {
      if (type === 'max-buffer-size-exceeded') throw new TooLarge();
    },
    onRetry(retryMs) {
      bookmark.retryMs = retryMs;
    },
    onEvent({ id, event = 'message', data }) {
      if (id) bookmark.lastEventId = id;
      if (event === 'message') take(data);
    },
  });
  return pump(response, (text) => parser.feed(text));
}
