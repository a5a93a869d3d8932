import { parentPort } from 'node:worker_threads';
import { type Endpoint, expose } from 'comlink';
import { StoreThread } from '../src/store/thread.js';

parentPort?.once('message', (control: Endpoint) => expose(new StoreThread(), control));
