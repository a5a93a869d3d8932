/** Server-sent events, as a server writes them. */

/** The headers of an event stream. They tell caches, compressors and nginx to pass each frame on as it comes. */
export const SSE_HEADERS = {
  'content-type': 'text/event-stream; charset=utf-8',
  'cache-control': 'no-cache, no-store, no-transform',
  'x-accel-buffering': 'no',
} as const;

/** A comment. Readers skip it, and a proxy sees that the connection is in use. */
export const SSE_KEEP_ALIVE = ': keep-alive\n\n';

/** The last frame of an OpenAI or AI SDK stream. */
export const SSE_DONE = 'data: [DONE]\n\n';

/**
 * One frame, with `data` as JSON. JSON escapes line breaks, so no text within it can end the frame or start another.
 * `event` is written as it is: it must be one of the program's own names.
 */
export function sseFrame(data: object, { event, id }: { event?: string; id?: number } = {}): string {
  const idLine = id === undefined ? '' : `id: ${id}\n`;
  const eventLine = event === undefined ? '' : `event: ${event}\n`;
  return `${idLine}${eventLine}data: ${JSON.stringify(data)}\n\n`;
}
