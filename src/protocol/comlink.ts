import type { MessagePort } from 'node:worker_threads';
import type { Endpoint } from 'comlink';
import nodeEndpoint from 'comlink/dist/esm/node-adapter.mjs';

/** Listening to a port as an `EventTarget` would make Node load all of its `fetch` on that thread, for `MessageEvent`. */
export function comlinkEndpoint(port: MessagePort): Endpoint {
  return nodeEndpoint(port);
}
