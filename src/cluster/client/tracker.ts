import { RookeryError } from '../../protocol/errors.js';
import { ignore } from '../../protocol/rejections.js';
import { endsWithin } from '../../protocol/waits.js';
import { warn } from '../../protocol/warn.js';
import type { Connection } from '../queue/connection.js';
import type { Notice } from '../queue/messages.js';
import type { ClientLimits } from './options.js';
import type { RemoteTurn } from './remote-turn.js';
import { Sender } from './sender.js';

const CHECK_EVERY_MS = 2000;
const CHECK_TURNS = 256;
const FLUSH_TIMEOUT_MS = 10_000;

/**
 * The turns that one client waits for. Pub/sub brings their results quickly, and the board brings them surely: it is
 * asked about all of them after a break in the connection, and about a few at a time in between.
 */
export class Tracker {
  readonly connection: Connection;
  readonly #sender: Sender;
  readonly #keepOutcomesMs: number;
  readonly #turns = new Map<string, RemoteTurn[]>();
  readonly #calls = new Set<(error: RookeryError) => void>();
  readonly #orders = new Set<Promise<unknown>>();
  readonly #timer = setInterval(() => this.#checkSome(), CHECK_EVERY_MS).unref();
  #unchecked = this.#turns.keys();
  #isChecking = false;
  #closed: Promise<void> | undefined;

  constructor(connection: Connection, limits: ClientLimits) {
    this.connection = connection;
    this.#sender = new Sender(connection, limits);
    this.#keepOutcomesMs = limits.keepOutcomesMs;
  }

  listen(): Promise<void> {
    return this.connection.listen({ message: (text) => this.#receive(text), reopened: () => void this.#checkAll() });
  }

  add(turn: RemoteTurn): void {
    if (this.#closed) throw closed();
    if (turn.submission) {
      this.#sender.checkRoom(turn.submission);
      this.#sender.add(turn);
    }
    this.#turns.set(turn.ref, [...(this.#turns.get(turn.ref) ?? []), turn]);
  }

  remove(turn: RemoteTurn): void {
    this.#sender.remove(turn);
    const others = this.#turns.get(turn.ref)?.filter((other) => other !== turn) ?? [];
    if (others.length > 0) this.#turns.set(turn.ref, others);
    else this.#turns.delete(turn.ref);
  }

  /** Sends an order once its turn is sure to be on the board. */
  afterSending(send: () => Promise<unknown>): void {
    const sent = this.#sender.landed
      .then(send)
      .catch((thrown) => this.#closed || warn('An order for a turn did not reach the queue', thrown))
      .finally(() => this.#orders.delete(sent));
    this.#orders.add(sent);
  }

  /** A command that waits for Redis to come back would never settle once the client has closed. */
  whileOpen<Value>(call: () => Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw closed();
      this.#calls.add(reject);
      call()
        .then(resolve, reject)
        .finally(() => this.#calls.delete(reject));
    });
  }

  /** Settles the turns whose results are on the board, and sends again those that Redis has lost. */
  async check(refs: string[]): Promise<void> {
    const known = refs.map((ref) => this.#turns.get(ref)?.filter((turn) => turn.isOnBoard) ?? []);
    const askedAt = Date.now();
    const results = await this.connection.run<string[]>('results', ...refs);
    results.forEach((result, at) => {
      for (const turn of known[at] ?? []) {
        if (result === 'open') turn.openAt = askedAt;
        else if (result !== 'unknown') turn.settle(JSON.parse(result));
        else if (!turn.isEnded && turn.noteLoss(this.#keepOutcomesMs)) this.#sender.add(turn);
      }
    });
  }

  close(): Promise<void> {
    this.#closed ??= this.#shutDown();
    return this.#closed;
  }

  #receive(text: string): void {
    try {
      const notice: Notice = JSON.parse(text);
      for (const turn of this.#turns.get(notice.ref) ?? []) {
        if ('result' in notice) turn.settle(notice.result);
        else turn.receive(notice.batch);
      }
    } catch (thrown) {
      warn('A message from the queue could not be read', thrown);
    }
  }

  async #checkAll(): Promise<void> {
    const refs = [...this.#turns.keys()];
    for (let at = 0; at < refs.length; at += CHECK_TURNS)
      await this.check(refs.slice(at, at + CHECK_TURNS)).catch(ignore);
    for (const turns of this.#turns.values()) for (const turn of turns) if (turn.isOnBoard) turn.askForEvents();
  }

  async #checkSome(): Promise<void> {
    if (this.#isChecking || this.#turns.size === 0) return;
    if (this.#turns.size <= CHECK_TURNS) this.#unchecked = this.#turns.keys();
    const refs: string[] = [];
    for (const ref of this.#unchecked) if (refs.push(ref) === CHECK_TURNS) break;
    if (refs.length < CHECK_TURNS) this.#unchecked = this.#turns.keys();
    this.#isChecking = true;
    await this.check(refs).catch(ignore);
    this.#isChecking = false;
  }

  async #shutDown(): Promise<void> {
    clearInterval(this.#timer);
    await endsWithin(Promise.all([this.#sender.flushed, ...this.#orders]), FLUSH_TIMEOUT_MS);
    for (const turn of [...this.#turns.values()].flat()) {
      const fate = turn.isOnBoard ? 'It goes on in the cluster.' : 'It may not have reached the queue.';
      turn.fail(new RookeryError('RUNTIME_CLOSED', `The client closed before turn '${turn.head.id}' ended. ${fate}`));
    }
    for (const reject of this.#calls) reject(closed());
    await this.connection.close();
  }
}

function closed(): RookeryError {
  return new RookeryError('RUNTIME_CLOSED', 'The cluster client has been closed. Connect again.');
}
