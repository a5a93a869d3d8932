import { pathToFileURL } from 'node:url';
import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import { type Remote, transfer, wrap } from 'comlink';
import { comlinkEndpoint } from '../../protocol/comlink.js';
import { fromErrorData, messageOf, RookeryError } from '../../protocol/errors.js';
import { endsWithin } from '../../protocol/waits.js';
import { workerFile } from '../../protocol/worker-file.js';
import { DEADLINE_MS, settlesInTime } from '../../store/calls.js';
import type { StoreFolder, StoreThread } from '../../store/thread.js';

/** Opening may rebuild the file, which takes minutes for a file of many gigabytes. */
const OPEN_DEADLINE_MS = 3_600_000;

/** One store thread, from its start to its exit. No call hangs on it, and while idle it keeps no process alive. */
export class StoreWorker {
  /** Resolves to the reason, once the thread has gone and its files are closed. */
  readonly exited: Promise<string>;
  readonly #worker: Worker;
  readonly #thread: Remote<StoreThread>;
  /** A Comlink call to a dead thread never settles, so these end the wait. */
  readonly #waiters = new Set<() => void>();
  #exitReason: string | undefined;

  constructor() {
    // A worker inherits the host's flags. `--input-type` forbids a file as the entry point, but not an import of one.
    const entry = `import ${JSON.stringify(pathToFileURL(workerFile('store')))}`;
    this.#worker = new Worker(new URL(`data:text/javascript,${encodeURIComponent(entry)}`), {
      workerData: { rookeryThread: 'store' },
      resourceLimits: { maxYoungGenerationSizeMb: 3 },
    });
    const { port1, port2 } = new MessageChannel();
    this.#worker.postMessage(port2, [port2]);
    this.#thread = wrap(comlinkEndpoint(port1));
    port1.unref();
    this.#worker.unref();

    let crash: string | undefined;
    this.#worker.on('error', (thrown) => (crash = messageOf(thrown)));
    this.exited = new Promise((resolve) => {
      this.#worker.once('exit', (code) => {
        this.#exitReason = crash ?? `it exited with code ${code}`;
        resolve(this.#exitReason);
        for (const wake of this.#waiters) wake();
      });
    });
  }

  /** If this rejects, the thread has gone. */
  async open({ dir, ephemeral }: StoreFolder): Promise<void> {
    const answer = await this.#ask(this.#thread.open({ dir, ephemeral }), OPEN_DEADLINE_MS);
    if (answer && !answer.value) return;
    const reason = this.#exitReason ?? `it gave no answer in ${OPEN_DEADLINE_MS / 1000} s`;
    if (!answer?.value) throw new RookeryError('STORE_FAILED', `The store thread did not start: ${reason}`);
    await this.stop();
    throw fromErrorData(answer.value);
  }

  /** Returns the client's end of a new port. */
  serve(id: number): MessagePort {
    const { port1, port2 } = new MessageChannel();
    void this.#thread.serve(id, transfer(port1, [port1 as never]));
    return port2;
  }

  async fence(id: number): Promise<void> {
    await this.#ask(this.#thread.fence(id));
  }

  async stop(): Promise<void> {
    await this.#ask(this.#thread.stop());
    if (this.#exitReason === undefined) await settlesInTime(this.#worker.terminate());
  }

  /** Resolves to undefined if the thread fails or exits first. One that misses the deadline is ended. */
  async #ask<Value>(call: Promise<Value>, deadlineMs = DEADLINE_MS): Promise<{ value: Value } | undefined> {
    if (this.#exitReason !== undefined) return undefined;
    let answer: { value: Value } | undefined;
    let wake = (): void => {};
    const over = new Promise<void>((resolve) => (wake = resolve));
    this.#waiters.add(wake);
    call.then((value) => (answer = { value })).then(wake, wake);
    if (!(await endsWithin(over, deadlineMs))) void this.#worker.terminate();
    this.#waiters.delete(wake);
    return answer;
  }
}
