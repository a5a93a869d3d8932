import type { Patience } from './database.js';

const MAX_CALLS = 1000;
const MAX_WEIGHT = 8 * 2 ** 20;
/** Deadlines count ticks, not clock time, so a paused process does not wake to find that every call is late. */
const TICK_MS = 100;

interface Call<Request, Answer> {
  readonly request: Request;
  readonly weight: number;
  readonly lastTick: number;
  resolve(answer: Answer): void;
  reject(thrown: unknown): void;
}

export interface BatcherOptions<Request, Answer> {
  /** How many batches may be out at once. With one, they take effect in order. */
  lanes: number;
  timeoutMs: number;
  /** Resolves to an answer for each request. */
  send(requests: Request[], patience: Patience): Promise<Answer[]>;
  lateness(): Error;
}

/** Sends the calls of one turn of the event loop together, along with those that waited for a free lane. */
export class Batcher<Request, Answer> {
  readonly #options: BatcherOptions<Request, Answer>;
  /** Both are oldest first. */
  readonly #unsettled = new Set<Call<Request, Answer>>();
  readonly #unsent = new Set<Call<Request, Answer>>();
  #batchesOut = 0;
  #isDue = false;
  #tick = 0;
  #timer: NodeJS.Timeout | undefined;
  #onIdle: (() => void) | undefined;

  constructor(options: BatcherOptions<Request, Answer>) {
    this.#options = options;
  }

  /** `weight` is about its size on the wire. A call that outweighs a batch goes alone. */
  call(request: Request, weight: number): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const call = { request, weight, lastTick: this.#tick + this.#options.timeoutMs / TICK_MS, resolve, reject };
      this.#unsettled.add(call);
      this.#unsent.add(call);
      this.#timer ??= setInterval(this.#onTick, TICK_MS);
      this.#sendSoon();
    });
  }

  /** Resolves once every call has settled. */
  async drain(): Promise<void> {
    if (this.#unsettled.size > 0) await new Promise<void>((resolve) => (this.#onIdle = resolve));
  }

  #sendSoon(): void {
    if (this.#isDue || this.#unsent.size === 0) return;
    this.#isDue = true;
    setImmediate(() => {
      this.#isDue = false;
      while (this.#unsent.size > 0 && this.#batchesOut < this.#options.lanes) void this.#send(this.#takeBatch());
    });
  }

  #takeBatch(): Call<Request, Answer>[] {
    const batch = [];
    let weight = 0;
    for (const call of this.#unsent) {
      weight += call.weight;
      if (batch.length === MAX_CALLS || (weight > MAX_WEIGHT && batch.length > 0)) break;
      batch.push(call);
      this.#unsent.delete(call);
    }
    return batch;
  }

  async #send(batch: Call<Request, Answer>[]): Promise<void> {
    this.#batchesOut++;
    try {
      const requests = batch.map((call) => call.request);
      const answers = await this.#options.send(requests, () => batch.some((call) => this.#unsettled.has(call)));
      for (const [index, call] of batch.entries()) call.resolve(answers[index] as Answer);
    } catch (thrown) {
      for (const call of batch) call.reject(thrown);
    }
    for (const call of batch) this.#forget(call);
    this.#batchesOut--;
    this.#sendSoon();
  }

  readonly #onTick = (): void => {
    this.#tick++;
    for (const call of this.#unsettled) {
      if (call.lastTick >= this.#tick) break;
      call.reject(this.#options.lateness());
      this.#unsent.delete(call);
      this.#forget(call);
    }
  };

  #forget(call: Call<Request, Answer>): void {
    if (!this.#unsettled.delete(call) || this.#unsettled.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#onIdle?.();
  }
}
