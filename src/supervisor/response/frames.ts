import { asRookeryError, type RookeryError } from '../../protocol/errors.js';
import { SSE_DONE, sseFrame } from '../../protocol/sse.js';
import { warn } from '../../protocol/warn.js';
import type { EventStream } from '../turn-events.js';
import type { TurnEvent } from '../turn-options.js';
import type { TurnSource } from '../turn-source.js';
import { type BrowserEvent, forBrowser } from './browser-event.js';
import type { OnRetry, ResponseOptions } from './options.js';
import { RetryFilter } from './retry-filter.js';
import { UiMessage } from './ui-message.js';

interface Format {
  /** What the reader is to get in place of an event. */
  rewrite(event: TurnEvent): Iterable<TurnEvent>;
  frames(event: BrowserEvent): Iterable<string>;
}

function plainFormat(showsTools: boolean): Format {
  return {
    rewrite: (event) => (showsTools || (event.type !== 'tool-call' && event.type !== 'tool-result') ? [event] : []),
    frames: (event) => [sseFrame(event, { event: event.type })],
  };
}

function aiSdkFormat(showsTools: boolean, onRetry: OnRetry): Format {
  const retries = new RetryFilter(onRetry);
  const message = new UiMessage(showsTools);
  return {
    rewrite: (event) => retries.pass(event),
    *frames(event) {
      for (const chunk of message.chunksOf(event)) yield sseFrame(chunk);
      if (event.type === 'done' || event.type === 'error') yield SSE_DONE;
    },
  };
}

/** The body of a turn's response. It never throws: a failure is its last event, and ends the turn if it still runs. */
export async function* framesOf(
  turn: TurnSource,
  events: EventStream,
  options: ResponseOptions,
): AsyncGenerator<string> {
  const { reasoning = true, tools = true, onRetry = turn.hasOutput ? 'hold' : 'fail' } = options;
  const format = options.format === 'ai-sdk' ? aiSdkFormat(tools, onRetry) : plainFormat(tools);
  yield* format.frames({ type: 'start', turnId: turn.id, sessionId: turn.sessionId });
  try {
    for (let read = await events.next(); !read.done; read = await events.next()) {
      if (read.value.type === 'reasoning' && !reasoning) continue;
      for (const event of format.rewrite(read.value)) yield* format.frames(forBrowser(event));
    }
  } catch (thrown) {
    const error = asRookeryError(thrown, 'INTERNAL', 'An event could not be sent to the browser');
    turn.stop(error);
    yield* format.frames({ type: 'error', code: error.code, message: messageFor(error, options) });
  }
}

function messageFor(error: RookeryError, { errorMessage }: ResponseOptions): string {
  try {
    const message = errorMessage?.(error);
    if (typeof message === 'string') return message;
  } catch (thrown) {
    warn('errorMessage failed, so the browser is told only the code', thrown);
  }
  return `The reply could not be finished (${error.code}).`;
}
