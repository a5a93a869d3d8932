import type { ServerResponse } from 'node:http';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import type { Context } from 'hono';
import { SSE_HEADERS } from '../protocol/sse.js';

/** A response's body, as it is being written. */
export interface Body {
  readonly response: Response;
  /** About how many bytes are written and not yet taken by the client. */
  readonly backlog: number;
  write(text: string): void;
  end(): void;
  destroy(): void;
}

export interface BodyEvents {
  /** The client has taken its backlog. */
  onDrain(): void;
  /** It has all been sent, or the client has gone. */
  onClose(): void;
}

/** The way back to one client. */
export interface Reply {
  json(status: number, value: unknown, headers?: Record<string, string>): Response;
  /** It is JSON, unless `headers` give another type. */
  text(status: number, text: string, headers?: Record<string, string>): Response;
  empty(status: number, headers?: Record<string, string>): Response;
  stream(events: BodyEvents): Body;
}

/** A web `Response` and its stream cost more than the rest of a call, so Rookery's own server writes to the socket. */
class SocketReply implements Reply {
  readonly #outgoing: ServerResponse;
  readonly #headers: Record<string, string> | undefined;

  constructor(outgoing: ServerResponse, headers: Record<string, string> | undefined) {
    this.#outgoing = outgoing;
    this.#headers = headers;
  }

  json(status: number, value: unknown, headers?: Record<string, string>): Response {
    return this.text(status, JSON.stringify(value), headers);
  }

  text(status: number, text: string, headers?: Record<string, string>): Response {
    const length = Buffer.byteLength(text);
    this.#outgoing
      .writeHead(status, { ...JSON_HEADERS, 'content-length': length, ...this.#headers, ...headers })
      .end(text);
    return RESPONSE_ALREADY_SENT;
  }

  empty(status: number, headers?: Record<string, string>): Response {
    this.#outgoing.writeHead(status, { ...this.#headers, ...headers }).end();
    return RESPONSE_ALREADY_SENT;
  }

  stream({ onDrain, onClose }: BodyEvents): Body {
    const outgoing = this.#outgoing.writeHead(200, { ...SSE_HEADERS, ...this.#headers });
    outgoing.on('drain', onDrain).on('close', onClose);
    if (outgoing.destroyed) queueMicrotask(onClose);
    return {
      response: RESPONSE_ALREADY_SENT,
      get backlog() {
        return outgoing.writableNeedDrain ? outgoing.writableLength : 0;
      },
      write: (text) => void outgoing.write(text),
      end: () => void outgoing.end(),
      destroy: () => void outgoing.destroy(),
    };
  }
}

/** For an app that is mounted in a host's, whose middleware must see a real response. */
class WebReply implements Reply {
  readonly #headers: Record<string, string> | undefined;

  constructor(headers: Record<string, string> | undefined) {
    this.#headers = headers;
  }

  json(status: number, value: unknown, headers?: Record<string, string>): Response {
    return this.text(status, JSON.stringify(value), headers);
  }

  text(status: number, text: string, headers?: Record<string, string>): Response {
    return new Response(text, { status, headers: { ...JSON_HEADERS, ...this.#headers, ...headers } });
  }

  empty(status: number, headers?: Record<string, string>): Response {
    return new Response(null, { status, headers: { ...this.#headers, ...headers } });
  }

  stream({ onDrain, onClose }: BodyEvents): Body {
    let queue!: ReadableStreamDefaultController<Uint8Array>;
    const stream = new ReadableStream<Uint8Array>(
      {
        start(controller) {
          queue = controller;
        },
        pull: onDrain,
        cancel: onClose,
      },
      new ByteLengthQueuingStrategy({ highWaterMark: 2 ** 14 }),
    );
    return {
      response: new Response(stream, { headers: { ...SSE_HEADERS, ...this.#headers } }),
      get backlog() {
        return Math.max(0, -(queue.desiredSize ?? 0));
      },
      write: (text) => queue.enqueue(Buffer.from(text)),
      end() {
        queue.close();
        onClose();
      },
      destroy() {
        queue.error(new Error('The client stopped reading.'));
        onClose();
      },
    };
  }
}

const JSON_HEADERS = {
  'content-type': 'application/json; charset=utf-8',
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
};

/** The key under which Rookery's own server hands the app the socket's response. */
export const OUTGOING = Symbol('outgoing');

/** `headers` go on whatever is sent. */
export function replyFor({ env }: Context, headers: Record<string, string> | undefined): Reply {
  const outgoing: ServerResponse | undefined = env?.[OUTGOING];
  return outgoing ? new SocketReply(outgoing, headers) : new WebReply(headers);
}
