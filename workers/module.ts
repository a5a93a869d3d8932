export { serveCall as default } from '../src/tools/module/thread.js';
