import { type ServerResponse, STATUS_CODES } from 'node:http';
import type { Clock } from './mock-clock.js';
import { completionJson, type Exchange, Frames } from './mock-completion.js';
import type { MockCompletion, MockHttpError, MockPackets } from './mock-script.js';

type Headers = Record<string, string>;

/** A response as it goes on the socket. */
export interface Transmission {
  status: number;
  headers: Headers;
  packets: { readonly length: number; at(index: number): string | Uint8Array | undefined };
  gapMs: number;
  ending: 'eof' | 'reset' | 'stall';
}

const SSE: Headers = { 'content-type': 'text/event-stream; charset=utf-8', 'cache-control': 'no-cache' };
const JSON_TYPE: Headers = { 'content-type': 'application/json' };
/** Lets the client read what came before a reset. */
const RESET_DELAY_MS = 10;

function override(defaults: Headers, headers: Headers = {}): Headers {
  const lowerCased = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
  return { ...defaults, ...Object.fromEntries(lowerCased) };
}

export function errorBody(message: string, type = 'invalid_request_error', code: string | null = null): object {
  return { error: { message, type, param: null, code } };
}

export function plainResponse({ status, body, headers }: MockHttpError): Transmission {
  const content = body ?? errorBody(`The mock answered ${status} ${STATUS_CODES[status] ?? ''}`.trim(), 'mock_error');
  const isText = typeof content === 'string';
  return {
    status,
    headers: override(isText ? { 'content-type': 'text/plain' } : JSON_TYPE, headers),
    packets: [isText ? content : JSON.stringify(content)],
    gapMs: 0,
    ending: 'eof',
  };
}

export function rawResponse({ raw, status = 200, headers, keepOpen }: MockPackets, gapMs: number): Transmission {
  return { status, headers: override(SSE, headers), packets: raw, gapMs, ending: keepOpen ? 'stall' : 'eof' };
}

export function completionResponse(reply: MockCompletion, exchange: Exchange, gapMs: number): Transmission {
  const ending = reply.fault ?? 'eof';
  if (!exchange.body.stream) {
    return { status: 200, headers: JSON_TYPE, packets: [completionJson(reply, exchange)], gapMs, ending };
  }
  const frames = new Frames(reply, exchange);
  return { status: 200, headers: SSE, packets: gapMs > 0 ? frames : [frames.all()], gapMs, ending };
}

/** Throws at once for a header that HTTP cannot carry. `onReset` is called just before the mock resets the socket. */
export function transmit(
  response: ServerResponse,
  { status, headers, packets, gapMs, ending }: Transmission,
  latencyMs: number,
  clock: Clock,
  onReset?: () => void,
): void {
  // Each packet is timed from the start, so that a late one does not delay the rest.
  const start = performance.now() + latencyMs;
  let sent = 0;

  function reset(): void {
    if (response.destroyed) return;
    onReset?.();
    response.socket?.resetAndDestroy();
  }

  function scheduleNext(): void {
    if (gapMs > 0) clock.at(start + sent * gapMs, sendNext);
    else setImmediate(sendNext);
  }

  function sendNext(): void {
    if (response.destroyed) return;
    const packet = packets.at(sent++) ?? '';
    if (sent < packets.length) {
      if (response.write(packet)) scheduleNext();
      else response.once('drain', scheduleNext);
    } else if (ending === 'eof') response.end(packet);
    else if (ending === 'stall') response.write(packet);
    else response.write(packet, () => clock.at(performance.now() + RESET_DELAY_MS, reset));
  }

  // Node holds the head back until the first write.
  response.writeHead(status, headers);
  if (latencyMs > 0) clock.at(start, sendNext);
  else sendNext();
}
