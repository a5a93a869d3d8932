export { serveCall as default } from '../src/memory/sqlite/thread.js';
