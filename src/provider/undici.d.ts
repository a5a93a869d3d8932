// undici's index loads fetch, WebSocket, caches and mocks too, and takes three times as long as these files.
declare module 'undici/lib/dispatcher/client.js' {
  export { Client as default } from 'undici';
}

declare module 'undici/lib/core/connect.js' {
  export { buildConnector as default } from 'undici';
}

declare module 'undici/lib/web/fetch/headers.js' {
  export { Headers } from 'undici';
}
