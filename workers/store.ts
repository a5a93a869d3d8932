import { type MessagePort, parentPort } from 'node:worker_threads';
import { expose } from 'comlink';
import { comlinkEndpoint } from '../src/protocol/comlink.js';
import { StoreThread } from '../src/store/thread.js';

parentPort?.once('message', (control: MessagePort) => expose(new StoreThread(), comlinkEndpoint(control)));
