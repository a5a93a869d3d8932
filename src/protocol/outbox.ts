import type { MessagePort } from 'node:worker_threads';

/** Past this, the other thread is better started on a batch than kept waiting for a bigger one. */
const MAX_BATCH = 256;

/** Sends messages in order, in one batch a tick: a batch costs little more than a single message. */
export class Outbox<Item> {
  readonly #port: MessagePort;
  #batch: Item[] = [];
  #scheduled = false;

  constructor(port: MessagePort) {
    this.#port = port;
  }

  /** `item` must be safe to clone. It is copied when its batch is sent, not before. */
  send(item: Item): void {
    if (this.#batch.length === MAX_BATCH) this.flush();
    this.#batch.push(item);
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(this.#onTick);
  }

  flush(): void {
    if (this.#batch.length === 0) return;
    const batch = this.#batch;
    this.#batch = [];
    this.#port.postMessage(batch);
  }

  readonly #onTick = (): void => {
    this.#scheduled = false;
    this.flush();
  };
}
