import { SSE_HEADERS, SSE_KEEP_ALIVE } from '../../protocol/sse.js';
import type { EventStream } from '../turn-events.js';
import type { TurnSource } from '../turn-source.js';
import { framesOf } from './frames.js';
import type { ResponseOptions } from './options.js';

/** A frame is made only when the browser has room for it, so what is unread waits in `events`, where text is merged. */
export function respond(turn: TurnSource, events: EventStream, options: ResponseOptions): Response {
  const { format, keepAliveMs = 15_000 } = options;
  const headers = new Headers(SSE_HEADERS);
  if (format === 'ai-sdk') headers.set('x-vercel-ai-ui-message-stream', 'v1');
  for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name, value);

  const encoder = new TextEncoder();
  const frames = framesOf(turn, events, options);
  let keepAlive: NodeJS.Timeout | undefined;
  let isCancelled = false;
  const body = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        keepAlive = setInterval(() => {
          if (controller.desiredSize === 0) controller.enqueue(encoder.encode(SSE_KEEP_ALIVE));
        }, keepAliveMs);
        const { done, value } = await frames.next().finally(() => clearInterval(keepAlive));
        if (isCancelled) return;
        if (done) controller.close();
        else controller.enqueue(encoder.encode(value));
      },
      async cancel() {
        isCancelled = true;
        clearInterval(keepAlive);
        await events.return();
      },
    },
    { highWaterMark: 0 },
  );
  return new Response(body, { headers });
}
