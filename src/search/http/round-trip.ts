import type { Dispatcher } from 'undici';
import type { Address } from '../../protocol/endpoint.js';
import { RookeryError } from '../../protocol/errors.js';
import { inMiB } from '../../protocol/limits.js';
import type { Borrower, Connection } from '../../provider/pool.js';
import { Target } from '../../provider/target.js';

const MAX_ANSWER_BYTES = 8 * 2 ** 20;
const HEADERS = { accept: 'application/json', 'user-agent': 'Rookery' };

export interface RoundTrip {
  server: string;
  url: URL;
  /** JSON, which makes it a POST. */
  body: string | undefined;
  signal: AbortSignal;
}

/** Sends one request, once, on the connections that providers use. It follows no redirect. */
export function roundTrip(
  address: Address,
  { server, url, body, signal }: RoundTrip,
): Promise<{ status: number; text: string }> {
  const headers = body === undefined ? HEADERS : { ...HEADERS, 'content-type': 'application/json' };
  const route = { origin: url.origin, path: url.pathname + url.search, headers, keyHeader: '', keyPrefix: '' };
  const target = new Target(route, address);
  const { pool } = target;

  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const chunks: Buffer[] = [];
    let size = 0;
    let status = 0;
    let held: Connection | undefined;

    const letGo = (): Connection | undefined => {
      const connection = held;
      held = undefined;
      pool.stopWaiting(borrower);
      signal.removeEventListener('abort', onAbort);
      return connection;
    };
    const onError = (error: unknown): void => {
      reject(error);
      const connection = letGo();
      if (connection) pool.discard(connection);
    };
    const onAbort = (): void => onError(signal.reason);
    const handler: Dispatcher.DispatchHandler = {
      onRequestStart() {},
      onResponseError: (_controller, error) => onError(error),
      onResponseStart(_controller, code) {
        status = code;
      },
      onResponseData(_controller, chunk) {
        size += chunk.length;
        if (size <= MAX_ANSWER_BYTES) chunks.push(chunk);
        else onError(new RookeryError('TOO_LARGE', `${server} answered with over ${inMiB(MAX_ANSWER_BYTES)}.`));
      },
      onResponseEnd() {
        const connection = letGo();
        if (connection) pool.release(connection);
        resolve({ status, text: new TextDecoder().decode(Buffer.concat(chunks)) });
      },
    };
    const borrower: Borrower = {
      onConnection(connection) {
        held = connection;
        const method = body === undefined ? 'GET' : 'POST';
        const sent = target.headers(undefined, Buffer.byteLength(body ?? ''));
        connection.dispatch({ method, path: target.path, headers: sent, body: body ?? null }, handler);
      },
    };
    signal.addEventListener('abort', onAbort);
    pool.borrow(borrower);
  });
}
