import { SSE_KEEP_ALIVE } from '../protocol/sse.js';
import type { Body, BodyEvents, Reply } from './reply.js';

export const KEEP_ALIVE_MS = 15_000;
/** A client that takes nothing for this many keep-alives in a row is cut off. */
const MOST_STALLS = 4;

/** An open event stream. It keeps a quiet connection alive, and lets go of a client that has stopped reading. */
export class SseStream {
  readonly #body: Body;
  readonly #timer = setInterval(() => this.#tick(), KEEP_ALIVE_MS).unref();
  #isOpen = true;
  #stalls = 0;

  constructor(reply: Reply, { onDrain, onClose }: Partial<BodyEvents>) {
    this.#body = reply.stream({
      onDrain: () => {
        this.#stalls = 0;
        onDrain?.();
      },
      onClose: () => {
        this.#isOpen = false;
        clearInterval(this.#timer);
        onClose?.();
      },
    });
  }

  get response(): Response {
    return this.#body.response;
  }

  get backlog(): number {
    return this.#isOpen ? this.#body.backlog : 0;
  }

  write(frames: string): void {
    if (this.#isOpen && frames) this.#body.write(frames);
  }

  end(frames: string): void {
    if (!this.#isOpen) return;
    this.write(frames);
    this.#isOpen = false;
    this.#body.end();
  }

  #tick(): void {
    if (this.#isOpen && this.#body.backlog === 0) this.#body.write(SSE_KEEP_ALIVE);
    else if (++this.#stalls === MOST_STALLS) this.#body.destroy();
  }
}
