import { asRookeryError, type ErrorData, toErrorData } from '../../protocol/errors.js';
import type { FromShard, ToShard, Uses } from '../../protocol/link.js';
import { Outbox } from '../../protocol/outbox.js';
import type { TurnOrder } from '../../protocol/turn.js';
import { keyring } from '../providers/keyring.js';
import type { Job, Placement } from './job.js';
import type { ShardThread } from './shard-thread.js';
import { SharedDefinitions } from './shared-definitions.js';

class RunningJob implements Placement {
  readonly job: Job;
  readonly uses: Uses;
  readonly #turn: number;
  readonly #outbox: Outbox<ToShard>;

  constructor(job: Job, uses: Uses, turn: number, outbox: Outbox<ToShard>) {
    this.job = job;
    this.uses = uses;
    this.#turn = turn;
    this.#outbox = outbox;
  }

  steer(text: string): void {
    this.#outbox.send({ type: 'steer', turn: this.#turn, text });
  }

  stop(reason: ErrorData): void {
    this.#outbox.send({ type: 'stop', turn: this.#turn, reason });
  }

  delta(kind: 'text' | 'reasoning', text: string): void {
    this.#outbox.send({ type: 'delta', turn: this.#turn, kind, text });
  }
}

/** The supervisor's end of one shard: it sends jobs there, and routes what comes back to them. */
export class ShardLink {
  readonly thread: ShardThread;
  /** Called when its last job has finished. */
  onIdle: (() => void) | undefined;
  readonly #outbox: Outbox<ToShard>;
  readonly #definitions: SharedDefinitions;
  readonly #running = new Map<number, RunningJob>();
  #lastTurn = 0;

  constructor(thread: ShardThread) {
    this.thread = thread;
    this.#outbox = new Outbox(thread.mail);
    this.#definitions = new SharedDefinitions(this.#outbox);
    thread.mail.on('message', (batch: FromShard[]) => {
      thread.noteLife();
      for (const message of batch) this.#receive(message);
    });
    thread.isBusy = false;
  }

  get load(): number {
    return this.#running.size;
  }

  jobs(): Job[] {
    return Array.from(this.#running.values(), ({ job }) => job);
  }

  run(job: Job, order: TurnOrder): void {
    const turn = ++this.#lastTurn;
    const uses = this.#definitions.acquire(job.kit);
    const running = new RunningJob(job, uses, turn, this.#outbox);
    if (this.#running.set(turn, running).size === 1) this.thread.isBusy = true;
    job.placement = running;
    this.#outbox.send({ type: 'start', turn, order, uses, carried: job.carried() });
  }

  throttle(lane: string, isOn: boolean): void {
    this.#outbox.send({ type: 'throttle', lane, isOn });
  }

  #receive(message: FromShard): void {
    if (message.type === 'ask-key') {
      this.#reply(message.id, keyring.currentKey(this.#definitions.provider(message.provider)));
      return;
    }
    const running = this.#running.get(message.turn) as RunningJob;
    if (message.type === 'event') running.job.receive(message.event);
    else if (message.type === 'ask') this.#reply(message.id, running.job.answer(message.topic, message.value));
    else if (message.type === 'attempt') running.job.noteAttempt(message.report);
    else this.#finish(running, message);
  }

  #finish({ job, uses }: RunningJob, { turn, report }: FromShard & { type: 'end' }): void {
    this.#running.delete(turn);
    this.#definitions.release(uses);
    job.placement = undefined;
    job.finish(report);
    if (this.#running.size > 0) return;
    this.thread.isBusy = false;
    this.onIdle?.();
  }

  #reply(id: number, answer: unknown): void {
    Promise.resolve(answer).then(
      (value) => this.#outbox.send({ type: 'answer', id, value }),
      (thrown) => {
        const error = toErrorData(asRookeryError(thrown, 'INTERNAL', 'The supervisor failed'));
        this.#outbox.send({ type: 'refusal', id, error });
      },
    );
  }
}
