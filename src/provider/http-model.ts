import type { Cancellation } from '../protocol/cancellation.js';
import type { Endpoint, KeySource } from '../protocol/endpoint.js';
import type { Model, ModelReply, ModelRequest, ReplySink } from '../protocol/model.js';
import { chatWire } from './chat/wire.js';
import { type Dialect, dialectOf } from './dialect.js';
import { type Channel, Exchange } from './exchange.js';
import { responsesWire } from './responses/wire.js';
import { routeOf } from './route.js';
import { Target } from './target.js';
import { Draft, type Wire } from './wire.js';

class HttpModel implements Model, Channel {
  readonly endpoint: Endpoint;
  readonly key: KeySource;
  readonly wire: Wire;
  /** What was looked up for the last request, which is nearly always for the same model as the next. */
  #last: { model: string; dialect: Dialect; target?: Target } | undefined;

  constructor(endpoint: Endpoint, key: KeySource) {
    this.endpoint = endpoint;
    this.key = key;
    this.wire = endpoint.wire === 'responses' ? responsesWire : chatWire;
  }

  generate(request: ModelRequest, sink: ReplySink, cancellation: Cancellation): Promise<ModelReply> {
    if (cancellation.reason) return Promise.reject(cancellation.reason);
    const draft = new Draft(request, this.#lookUp(request.model).dialect, this.endpoint.extraBody);
    return new Exchange(this, draft, sink, cancellation).promise;
  }

  target(model: string): Target | Promise<Target> {
    const known = this.#lookUp(model);
    if (known.target) return known.target;
    const route = routeOf(this.endpoint, this.wire.path, model);
    if (route instanceof Promise) return route.then(() => this.target(model));
    known.target = new Target(route, this.endpoint);
    return known.target;
  }

  #lookUp(model: string): { dialect: Dialect; target?: Target } {
    const { wire, baseUrl } = this.endpoint;
    if (this.#last?.model !== model) this.#last = { model, dialect: dialectOf(wire, baseUrl, model) };
    return this.#last;
  }
}

/** A model behind an HTTP API. It is cheap to make: connections, and what is known of a server, outlive it. */
export function createHttpModel(endpoint: Endpoint, key: KeySource): Model {
  return new HttpModel(endpoint, key);
}
