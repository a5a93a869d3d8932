export { startTui, type TuiOptions } from './start.js';
