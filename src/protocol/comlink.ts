import type { MessagePort } from 'node:worker_threads';
import type { Endpoint } from 'comlink';

/** Node's port is an `EventTarget`, which is all that Comlink needs, but their types do not meet. */
export function comlinkEndpoint(port: MessagePort): Endpoint {
  return port as unknown as Endpoint;
}
