import type { OperationCall } from '../index.js';
import { messageOf } from '../protocol/errors.js';
import { isObject } from '../protocol/options.js';
import { sseFrame } from '../protocol/sse.js';
import { warn } from '../protocol/warn.js';
import { type Exchange, isFull, RETRY_SOON } from './exchange.js';
import { answer, encode, INVALID_REQUEST, PARSE_ERROR, type RpcResponse, rejection } from './json-rpc.js';
import { ProgressStream } from './progress-stream.js';

const MAX_BATCH = 1000;

function callFor(
  { runtime, request }: Exchange,
  message: unknown,
  onProgress?: OperationCall['onProgress'],
): OperationCall {
  // Nobody waits for a notification, so it goes on when its sender has gone.
  const isAwaited = isObject(message) && message.id !== undefined;
  return {
    runtime,
    onProgress,
    get signal() {
      return isAwaited ? request.raw.signal : new AbortController().signal;
    },
  };
}

/** The status is 429 only if all of the request can safely be sent again. */
function send({ reply }: Exchange, responses: RpcResponse[], isBatch: boolean): Response {
  const isRefused = responses.every(({ error }) => isFull(error?.data?.code));
  const [status, headers] = isRefused ? [429, RETRY_SOON] : [200, undefined];
  const due = responses.filter(({ id }) => id !== undefined);
  if (due.length === 0) return reply.empty(isRefused ? status : 204, headers);
  const text = due.map(encode).join();
  return reply.text(status, isBatch ? `[${text}]` : text, headers);
}

/** It may be made when the socket drains, where a throw would end the process. */
function progressFrame(id: unknown, event: object): string {
  try {
    return sseFrame({ jsonrpc: '2.0', method: 'progress', params: { id, event } });
  } catch (thrown) {
    warn(`An operation's progress is not JSON`, thrown);
    return '';
  }
}

function stream(exchange: Exchange, message: Record<string, unknown>): Promise<Response> {
  const progress = new ProgressStream(exchange.reply, (event) => progressFrame(message.id, event));
  // The outcome that a turn's last event holds is the result.
  const onProgress = (event: object): void => {
    if ((event as { type?: string }).type !== 'done') progress.push(event);
  };
  void answer(message, callFor(exchange, message, onProgress)).then((response) =>
    progress.end(
      () => `data: ${encode(response)}\n\n`,
      () => send(exchange, [response], false),
    ),
  );
  return progress.response;
}

/** `POST /rpc`. */
export async function rpcRoute(exchange: Exchange): Promise<Response> {
  const text = await exchange.readBody();
  let message: unknown;
  try {
    message = JSON.parse(text);
  } catch (thrown) {
    return send(exchange, [rejection(null, PARSE_ERROR, `The body is not JSON: ${messageOf(thrown)}`)], false);
  }
  if (!Array.isArray(message)) {
    const wantsProgress = exchange.request.header('accept')?.startsWith('text/event-stream');
    if (wantsProgress && isObject(message) && message.id !== undefined) return stream(exchange, message);
    return send(exchange, [await answer(message, callFor(exchange, message))], false);
  }
  if (message.length === 0 || message.length > MAX_BATCH) {
    return send(exchange, [rejection(null, INVALID_REQUEST, `A batch holds 1 to ${MAX_BATCH} requests.`)], false);
  }
  return send(exchange, await Promise.all(message.map((each) => answer(each, callFor(exchange, each)))), true);
}
