export { type BatchSummary, runBatch } from './batch.js';
export { type BatchEstimate, estimateBatch } from './estimate.js';
export type { BatchInput } from './input/read.js';
export type { BatchOptions, BatchProgress } from './options.js';
export type { RowResult } from './task.js';
