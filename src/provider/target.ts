import type { Address } from '../protocol/endpoint.js';
import { type Pool, poolOf } from './pool.js';
import type { Route } from './route.js';
import { proxyAuthorization } from './secrets.js';

/** A route with one endpoint's own headers, proxy and trust: all that it takes to send a request but key and body. */
export class Target {
  readonly pool: Pool;
  readonly path: string;
  readonly #route: Route;
  /** Names and values in turn. */
  readonly #headers: string[] = [];
  /** The user's headers include the one that would carry the key. */
  readonly #hasOwnKey: boolean;

  constructor(route: Route, endpoint: Address) {
    const headers: Record<string, string | undefined> = { ...route.headers };
    this.#route = route;
    this.pool = poolOf(route.origin, endpoint);
    this.path = route.path;
    // A proxy forwards plain HTTP, and needs the whole URL for that.
    if (endpoint.proxyUrl && route.origin.startsWith('http:')) {
      this.path = route.origin + route.path;
      headers['proxy-authorization'] = proxyAuthorization(new URL(endpoint.proxyUrl));
    }
    for (const [name, value] of Object.entries(endpoint.headers ?? {})) headers[name.toLowerCase()] = value;
    for (const [name, value] of Object.entries(headers)) if (value !== undefined) this.#headers.push(name, value);
    this.#hasOwnKey = route.keyHeader in headers;
  }

  headers(key: string | undefined, bodyBytes: number): string[] {
    const headers = [...this.#headers, 'content-length', String(bodyBytes)];
    if (key !== undefined && !this.#hasOwnKey) headers.push(this.#route.keyHeader, this.#route.keyPrefix + key);
    return headers;
  }
}
