export { memoryEngineContract } from './memory-engine-contract.js';
export { MemoryStore } from './memory-store.js';
export { type Mock, type MockOptions, type MockStats, startMock } from './mock.js';
export type { MockBody, MockRequest } from './mock-request.js';
export type { MockReply, MockScript, MockToolCall } from './mock-script.js';
export { type StoreCheck, storeContract } from './store-contract.js';
