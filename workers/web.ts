export { readable } from '../src/tools/web/readable.js';
