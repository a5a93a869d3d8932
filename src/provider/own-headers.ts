// The shard's build puts this in place of the global, which would load all of Node's `fetch` for the SDK's one use.
export { Headers } from 'undici/lib/web/fetch/headers.js';
