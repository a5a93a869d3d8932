export { type ErrorCode, RookeryError } from './protocol/errors.js';
export type { Page, SessionInfo, Store, TranscriptSlice } from './protocol/store.js';
