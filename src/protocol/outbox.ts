import type { MessagePort } from 'node:worker_threads';

/** Past this, the other thread is better started on a batch than kept waiting for a bigger one. */
const MAX_BATCH = 256;

/** One frame of a screen: no reader can tell text that is this late. */
const GATHER_MS = 16;

/** Sends messages in order, in one batch a tick: a batch costs little more than a single message. */
export class Outbox<Item> {
  /** While this has not changed since an item was queued, the item can still be amended. */
  batchesSent = 0;
  readonly #port: MessagePort;
  #batch: Item[] = [];
  #scheduled = false;
  /** Runs for a while after each unhurried item that found it stopped. */
  #gathering: NodeJS.Timeout | undefined;

  constructor(port: MessagePort) {
    this.#port = port;
  }

  /** `item` must be safe to clone. It is copied when its batch is sent, not before. */
  send(item: Item): void {
    this.#add(item);
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(this.#onTick);
  }

  /** Waking the other thread costs more than a small item, so while these keep coming they share a batch for longer. */
  sendUnhurried(item: Item): void {
    if (this.#gathering) this.#add(item);
    else {
      this.#gathering = setTimeout(this.#onGathered, GATHER_MS);
      this.send(item);
    }
  }

  flush(): void {
    if (this.#batch.length === 0) return;
    const batch = this.#batch;
    this.#batch = [];
    this.batchesSent++;
    this.#port.postMessage(batch);
  }

  #add(item: Item): void {
    if (this.#batch.length === MAX_BATCH) this.flush();
    this.#batch.push(item);
  }

  readonly #onGathered = (): void => {
    this.#gathering = this.#batch.length > 0 ? this.#gathering?.refresh() : undefined;
    this.flush();
  };

  readonly #onTick = (): void => {
    this.#scheduled = false;
    this.flush();
  };
}
