import { RookeryError } from '../../protocol/errors.js';
import { ignore } from '../../protocol/rejections.js';
import type { Connection } from '../queue/connection.js';
import type { ClientLimits } from './options.js';
import type { RemoteTurn } from './remote-turn.js';
import type { Submission } from './request.js';

const BATCH_TURNS = 256;
const BATCH_SIZE = 2 ** 20;

type Receipt = [status: 'queued' | 'unrung' | 'joined' | 'ended' | 'taken' | 'full', detail: string];

/** Puts turns on the board in the order of their calls. One batch is in flight at a time, so none can overtake another. */
export class Sender {
  readonly #connection: Connection;
  readonly #limits: ClientLimits;
  readonly #waiting = new Set<RemoteTurn>();
  #waitingSize = 0;
  #sending: Promise<void> | undefined;
  #inFlight: Promise<unknown> = Promise.resolve();

  constructor(connection: Connection, limits: ClientLimits) {
    this.#connection = connection;
    this.#limits = limits;
  }

  /** Resolves when all that was added has been sent. */
  get flushed(): Promise<void> | undefined {
    return this.#sending;
  }

  /** Resolves when the batch that is on its way, if there is one, has landed. */
  get landed(): Promise<unknown> {
    return this.#inFlight;
  }

  /** Redis checks the limits too, for all clients together, but it may be out of reach. */
  checkRoom({ job }: Submission): void {
    if (this.#waiting.size >= this.#limits.maxQueuedTurns) throw this.#full('maxQueuedTurns');
    if (this.#waitingSize + job.length > this.#limits.maxQueuedBytes) throw this.#full('maxQueuedBytes');
  }

  add(turn: RemoteTurn): void {
    if (this.#waiting.has(turn)) return;
    this.#waiting.add(turn);
    this.#waitingSize += (turn.submission as Submission).job.length;
    this.#sending ??= this.#sendAll();
  }

  remove(turn: RemoteTurn): void {
    if (this.#waiting.delete(turn)) this.#waitingSize -= (turn.submission as Submission).job.length;
  }

  async #sendAll(): Promise<void> {
    // The caller may be about to read the turn, or to send more.
    await new Promise(setImmediate);
    let batch: RemoteTurn[] = [];
    let size = 0;
    // A set's iterator sees what is added meanwhile.
    for (const turn of this.#waiting) {
      this.remove(turn);
      batch.push(turn);
      size += (turn.submission as Submission).job.length;
      if (this.#waiting.size > 0 && batch.length < BATCH_TURNS && size < BATCH_SIZE) continue;
      await this.#send(batch);
      batch = [];
      size = 0;
    }
    this.#sending = undefined;
  }

  async #send(turns: RemoteTurn[]): Promise<void> {
    const { keepOutcomesMs, maxQueuedTurns, maxQueuedBytes } = this.#limits;
    const connection = this.#connection;
    for (const turn of turns) turn.noteSending();
    const limits = [keepOutcomesMs, maxQueuedTurns, maxQueuedBytes];
    const sent = connection.run<Receipt[]>('submit', connection.id, ...limits, ...turns.flatMap(argumentsOf));
    this.#inFlight = sent.catch(ignore);
    let receipts: Receipt[];
    try {
      receipts = await sent;
    } catch (error) {
      for (const turn of turns) turn.fail(error as RookeryError);
      return;
    }
    const unrung = turns.flatMap(({ submission }, at) =>
      receipts[at]?.[0] === 'unrung' ? `${submission?.line} ${submission?.ticket}` : [],
    );
    // If this fails, or the process dies first, a node rings for them.
    const rung = connection.ringFor(unrung).catch(ignore);
    for (const [at, turn] of turns.entries()) this.#noteReceipt(turn, receipts[at] as Receipt);
    await rung;
  }

  #noteReceipt(turn: RemoteTurn, [status, detail]: Receipt): void {
    if (status === 'ended') turn.settle(JSON.parse(detail));
    else if (status === 'full') turn.fail(this.#full(detail as keyof ClientLimits));
    else if (status !== 'taken') turn.noteAccepted(status === 'joined');
    else {
      const message = `Turn id '${turn.head.id}' was used for another message. Give this one its own.`;
      turn.fail(new RookeryError('DUPLICATE_ID', message));
    }
  }

  #full(option: keyof ClientLimits): RookeryError {
    return new RookeryError(
      'MAILBOX_FULL',
      `The cluster has no room for more turns: '${option}' is ${this.#limits[option]}. Send it again when some have ended, or raise that option.`,
    );
  }
}

function argumentsOf({ submission, isTold, readOrder }: RemoteTurn): (string | number)[] {
  const { ref, line, ticket, head, deadline, job } = submission as Submission;
  const timeoutMs = deadline === undefined ? '' : Math.ceil(deadline - performance.now());
  const read = readOrder ? JSON.stringify(readOrder) : '';
  return [ref, line, ticket, head.agent, JSON.stringify(head), timeoutMs, isTold ? 0 : 1, read, job];
}
