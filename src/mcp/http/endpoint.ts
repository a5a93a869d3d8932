import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { messageOf } from '../../protocol/errors.js';
import { abortable } from '../../protocol/waits.js';
import { Fault, Refused } from '../faults.js';
import type { Secrets } from '../secrets.js';
import { type HttpAddress, isHeaders } from '../server.js';

/** Below the five seconds after which common servers close a socket: a call sent just then could not be sent again. */
const KEEP_ALIVE_MS = 3000;
const MAX_REDIRECTS = 3;

export interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE';
  headers: OutgoingHttpHeaders;
  body?: string;
  signal: AbortSignal;
}

/** Sends requests to one URL, with the host's headers. Its sockets never keep the process alive. */
export class Endpoint {
  readonly #address: HttpAddress;
  readonly #secrets: Secrets;
  readonly #agent: http.Agent;

  constructor(address: HttpAddress, secrets: Secrets) {
    this.#address = address;
    this.#secrets = secrets;
    const { Agent } = address.url.protocol === 'https:' ? https : http;
    this.#agent = new Agent({ keepAlive: true, timeout: KEEP_ALIVE_MS });
  }

  /** Follows redirects that keep the method, and only within the origin, which is all that the headers are for. */
  async request(request: HttpRequest): Promise<IncomingMessage> {
    // `Headers` trims each value: a token that was read from a file ends in a newline.
    const given = Object.fromEntries(new Headers(await this.#hostHeaders(request.signal)));
    const headers = { ...given, ...request.headers };
    let { url } = this.#address;
    for (let redirects = 0; ; redirects++) {
      const response = await this.#send(url, { ...request, headers });
      const {
        statusCode,
        headers: { location = '' },
      } = response;
      if (statusCode !== 307 && statusCode !== 308) return response;
      response.destroy();
      const next = URL.parse(location, url);
      if (next?.origin !== url.origin) throw new Refused('it redirects to another origin', statusCode);
      if (redirects === MAX_REDIRECTS) throw new Refused('it redirects too many times', statusCode);
      url = next;
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  async #hostHeaders(signal: AbortSignal): Promise<Record<string, string>> {
    const { headers } = this.#address;
    if (typeof headers !== 'function') return headers;
    try {
      const given = await abortable(Promise.resolve(headers()), signal);
      if (!isHeaders.test(given)) throw new Error(`it must give ${isHeaders.expected}`);
      this.#secrets.learn(given);
      return given;
    } catch (thrown) {
      throw new Refused(`the 'headers' function failed: ${this.#secrets.hideAll(messageOf(thrown))}`);
    }
  }

  #send(url: URL, { method, headers, body, signal }: HttpRequest): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const request = (url.protocol === 'https:' ? https : http).request(url, { method, headers, agent: this.#agent });
      // Node's own `signal` option would destroy the socket even after it has gone back to the pool.
      const abort = (): void => void request.destroy();
      let isSent = false;
      signal.addEventListener('abort', abort);
      request
        .on('socket', (socket) => {
          socket.unref();
          isSent = request.reusedSocket;
          if (!isSent)
            socket.once(url.protocol === 'https:' ? 'secureConnect' : 'connect', () => {
              isSent = true;
            });
        })
        .on('response', resolve)
        .on('error', ({ code }: NodeJS.ErrnoException) =>
          reject(isSent ? new Fault(`the connection broke (${code})`) : new Refused(`it cannot be reached (${code})`)),
        )
        .on('close', () => signal.removeEventListener('abort', abort))
        .end(body);
    });
  }
}
