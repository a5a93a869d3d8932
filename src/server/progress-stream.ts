import { SSE_KEEP_ALIVE } from '../protocol/sse.js';
import { mergeDelta } from '../protocol/turn.js';
import type { Reply } from './reply.js';
import { KEEP_ALIVE_MS, SseStream } from './sse-stream.js';

/**
 * Streams a call's progress. The stream opens with the first event, so that a call that is refused still gets its own
 * status. While the client is behind, text is merged, so a slow one costs no more memory than the reply.
 */
export class ProgressStream<Event extends object> {
  readonly #reply: Reply;
  readonly #toFrame: (event: Event) => string;
  readonly #response = Promise.withResolvers<Response>();
  readonly #opener = setTimeout(() => this.#open().write(SSE_KEEP_ALIVE), KEEP_ALIVE_MS);
  #stream: SseStream | undefined;
  #held: Event[] = [];
  #hasEnded = false;

  constructor(reply: Reply, toFrame: (event: Event) => string) {
    this.#reply = reply;
    this.#toFrame = toFrame;
  }

  get response(): Promise<Response> {
    return this.#response.promise;
  }

  push(event: Event): void {
    if (this.#hasEnded) return;
    const stream = this.#open();
    if (stream.backlog === 0 && this.#held.length === 0) stream.write(this.#toFrame(event));
    else if (!mergeDelta(this.#held.at(-1) as never, event as never)) this.#held.push({ ...event });
  }

  /** Ends with `frames`. If nothing has been sent yet, `instead` gives the whole response. */
  end(frames: () => string, instead?: () => Response): void {
    this.#hasEnded = true;
    clearTimeout(this.#opener);
    if (instead && !this.#stream) this.#response.resolve(instead());
    else this.#open().end(this.#takeHeld() + frames());
  }

  #open(): SseStream {
    if (!this.#stream) {
      clearTimeout(this.#opener);
      this.#stream = new SseStream(this.#reply, { onDrain: () => this.#stream?.write(this.#takeHeld()) });
      this.#response.resolve(this.#stream.response);
    }
    return this.#stream;
  }

  #takeHeld(): string {
    return this.#held.splice(0).map(this.#toFrame).join('');
  }
}
