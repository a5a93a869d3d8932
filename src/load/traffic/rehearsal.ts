import type { Runtime } from '../../index.js';
import { startMock } from '../../testing/index.js';

/** More than a shard takes before the runtime turns to the next. */
const TURNS_A_WORKER = 48;
const REPLY = { text: ['one', ' two', ' three'] };

/**
 * Starts every shard and runs its code, against a mock on loopback. Otherwise the first requests would wait for
 * threads to start, and the server would get the blame.
 */
export async function rehearse(runtime: Runtime, workers: number): Promise<void> {
  await using mock = await startMock({ script: [REPLY], record: false });
  await using agent = runtime.agent({ id: 'rehearsal', provider: mock.provider({ proxy: false }) });
  await Promise.all(Array.from({ length: workers * TURNS_A_WORKER }, () => agent.run('Hello.', { timeChunks: true })));
}
