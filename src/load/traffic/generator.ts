import { setImmediate as nextTick } from 'node:timers/promises';
import type { Recorder } from '../measure/recorder.js';
import { MAX_OPEN_REQUESTS } from '../options.js';
import { now } from './clock.js';
import type { Cast, Conversation } from './conversation.js';
import { Random } from './random.js';

const ARRIVALS_STREAM = -2;
/** A generator that has fallen behind starts this many conversations, and then lets outcomes in. */
const BURST = 128;

/** Sends one test's traffic: it decides when each request is due, and whether it is measured. */
export class TrafficGenerator {
  readonly #cast: Cast;
  readonly #recorder: Recorder;
  readonly #newConversation: () => Conversation;
  readonly #endAt: number;
  readonly #pending = new Set<Promise<unknown>>();
  #requestsLeft: number;

  constructor(cast: Cast, recorder: Recorder, newConversation: () => Conversation) {
    this.#cast = cast;
    this.#recorder = recorder;
    this.#newConversation = newConversation;
    this.#endAt = recorder.startAt + (cast.settings.durationMs ?? Infinity);
    this.#requestsLeft = cast.settings.requests ?? Infinity;
  }

  /** Resolves when every request has ended. */
  async run(): Promise<void> {
    const { concurrency = 0, rate, warmupMs } = this.#cast.settings;
    const from = this.#recorder.startAt - warmupMs;
    if (rate) await this.#arrive(rate, from);
    // Users join one by one through the warm-up, so that they do not move in step.
    for (let user = 0; user < concurrency; user++) {
      this.#track(this.#keepBusy(from + (warmupMs * user) / concurrency));
      if (user % BURST === BURST - 1) await nextTick();
    }
    while (this.#pending.size > 0) await Promise.all(this.#pending);
  }

  /** The schedule is fixed by the seed alone: neither a slow server nor a slow client moves it. */
  async #arrive(rate: number, from: number): Promise<void> {
    const { clock, settings } = this.#cast;
    const random = new Random(settings.seed, ARRIVALS_STREAM);
    const gapMs = (1000 * settings.turns) / rate;
    let offsetMs = 0;
    for (let count = 1; this.#isOpenAt(from + offsetMs); count++) {
      await clock.until(from + offsetMs);
      this.#track(this.#converse(from + offsetMs));
      if (count % BURST === 0) await nextTick();
      offsetMs = settings.arrivals === 'constant' ? count * gapMs : offsetMs + random.exponential(gapMs);
    }
  }

  async #keepBusy(from: number): Promise<void> {
    await this.#cast.clock.until(from);
    for (let dueAt = from; this.#isOpenAt(dueAt);) dueAt = await this.#converse(dueAt);
  }

  #isOpenAt(time: number): boolean {
    return this.#requestsLeft > 0 && time < this.#endAt && !this.#cast.clock.isStopped;
  }

  /** Resolves to when its user could begin another. A failure does not end it, or errors would lighten the load. */
  async #converse(beganAt: number): Promise<number> {
    const { clock, settings } = this.#cast;
    const recorder = this.#recorder;
    const conversation = this.#newConversation();
    const turns = beganAt < recorder.startAt ? settings.turns : this.#takeRequests(settings.turns);
    let dueAt = beganAt;
    for (let turn = 0; turn < turns && dueAt < this.#endAt; turn++) {
      await clock.until(dueAt);
      if (clock.isStopped) break;
      // A count is shared out by whole conversations, and a duration by the clock.
      const request = { turn, dueAt, isMeasured: (settings.requests ? beganAt : dueAt) >= recorder.startAt };
      recorder.sent(request);
      let endedAt = now();
      if (recorder.open > MAX_OPEN_REQUESTS) recorder.dropped(request);
      else {
        const result = await conversation.ask(turn, dueAt);
        recorder.ended(request, result);
        endedAt = result.endedAt;
        // Some failures come at once, and a loop of those would starve timers and signals.
        if (result.error) await nextTick();
      }
      dueAt = endedAt + conversation.thinkMs();
    }
    this.#track(conversation.forget());
    return dueAt;
  }

  #takeRequests(wanted: number): number {
    const taken = Math.min(wanted, this.#requestsLeft);
    this.#requestsLeft -= taken;
    return taken;
  }

  /** Work that fails stays in the set, so that `run` rejects with it. */
  #track(work: Promise<unknown>): void {
    this.#pending.add(work);
    work.then(
      () => this.#pending.delete(work),
      () => {},
    );
  }
}
