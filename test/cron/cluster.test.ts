import { MemoryStore } from 'rookery/testing';
import { sharedStoreTests } from './shared-store.js';

sharedStoreTests(() => {
  const store = new MemoryStore();
  return () => store;
});
