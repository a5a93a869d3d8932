export { loadTest } from './load-test.js';
export type { Amount, LoadOptions, Targets } from './options.js';
export { renderHtml } from './present/html.js';
export { renderText } from './present/text.js';
export type { LoadReport, Progress, Summary, SweepReport } from './report.js';
export { type SweepOptions, sweep } from './sweep.js';
