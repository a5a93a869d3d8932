// Comlink has no types for the file that Node imports.
declare module 'comlink/dist/esm/node-adapter.mjs' {
  export default function nodeEndpoint(port: import('node:worker_threads').MessagePort): import('comlink').Endpoint;
}
