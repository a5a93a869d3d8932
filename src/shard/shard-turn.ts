import { type AttemptReport, laneOf } from '../protocol/attempt.js';
import { Cancellation } from '../protocol/cancellation.js';
import { asRookeryError, fromErrorData, toErrorData } from '../protocol/errors.js';
import type { Carried, ProviderDefinition, Questions, Topic } from '../protocol/link.js';
import type { ReplySink } from '../protocol/model.js';
import {
  isDelta,
  mergeDelta,
  type Progress,
  type ShardEvent,
  type TurnOrder,
  type TurnReport,
} from '../protocol/turn.js';
import { noUsage } from '../protocol/usage.js';
import type { OfferedTools, ReadyProvider, TurnContext } from '../turn/context.js';
import { report, runTurn } from '../turn/loop.js';
import type { Equipment } from './definitions.js';
import { HostModel } from './host-model.js';
import { type SessionCache, SessionConflict, type TurnJournal, UnstoredJournal } from './journal.js';
import { takePlace } from './place.js';
import type { SupervisorLink } from './supervisor-link.js';

/** A turn on its shard: it ties the loop to the supervisor and the store. */
export class ShardTurn implements TurnContext {
  readonly order: TurnOrder;
  readonly systemPrompt: string | undefined;
  readonly providers: readonly ReadyProvider[];
  readonly tools: OfferedTools;
  readonly cancellation = new Cancellation();
  readonly steers: string[] = [];
  progress: Progress = { steps: [], usage: noUsage(), steers: 0 };
  /** Takes the deltas of a host's own model, while one is being asked. */
  hostModelSink: ReplySink | undefined;
  readonly #key: number;
  readonly #link: SupervisorLink;
  #lastEventType: ShardEvent['type'] | undefined;
  #heldText: ShardEvent | undefined;
  #lastWake = 0;

  constructor(key: number, order: TurnOrder, { systemPrompt, providers, tools }: Equipment, link: SupervisorLink) {
    this.#key = key;
    this.order = order;
    this.systemPrompt = systemPrompt;
    this.providers = providers.map((route, at) => (route.model ? route : { ...route, model: new HostModel(this, at) }));
    this.tools = tools;
    this.#link = link;
  }

  /** Never rejects. */
  async run(sessions: SessionCache, carried: Carried | undefined): Promise<TurnReport> {
    const { order } = this;
    if (carried) for (const text of carried.steers) this.steers.push(text);
    if (carried?.usage) this.progress.usage = carried.usage;
    if (carried?.stopReason) this.cancellation.cancel(fromErrorData(carried.stopReason));

    for (let lost: TurnJournal | undefined; ;) {
      const isRerun = carried?.hasCrashed || lost !== undefined;
      let journal: TurnJournal | undefined;
      try {
        if (order.session === 'unstored') {
          journal = new UnstoredJournal(order, (_seq, text) => this.#hold(text), undefined, carried?.records);
        } else if (order.session === 'new' && !isRerun) {
          journal = this.#withClaimant(sessions.create(order));
        } else {
          const takesOver = order.takesOver === true && !isRerun;
          journal = await takePlace(this, { load: () => this.#load(sessions, isRerun), lost, takesOver });
        }

        const hadEnded = journal.latest?.ending !== undefined;
        if (isRerun && !hadEnded) {
          const reason = lost ? 'The session was changed elsewhere.' : 'The worker running this turn crashed.';
          this.emit({ type: 'retry', step: journal.latest?.progress?.steps.length ?? 0, reason });
        }
        const result = await runTurn(this, journal);
        if (order.session === 'stored') sessions.keep(order, journal);
        return hadEnded && !carried?.hasCrashed ? this.#replay(result, isRerun) : result;
      } catch (thrown) {
        // Every `write` call is committed before it runs, so what the store holds tells whether the turn can go on.
        if (thrown instanceof SessionConflict && journal) {
          lost = journal;
          this.progress = { steps: [], usage: this.progress.usage, steers: 0 };
          continue;
        }
        return report(this, { error: toErrorData(asRookeryError(thrown, 'INTERNAL', 'The turn failed')) }, '');
      }
    }
  }

  /** The first words of a reply are waited for, so only those that follow are held back. */
  emit(event: ShardEvent): void {
    // A turn that times its chunks must not have them held up.
    if (!this.order.timeChunks) this.#lastWake = isDelta(event) ? this.#link.breather.noteChunk(this.#lastWake) : 0;
    if (!this.order.streamed || mergeDelta(this.#heldText, event)) return;
    const follows = isDelta(event) && event.type === this.#lastEventType;
    this.flushText();
    this.#lastEventType = event.type;
    if (follows) {
      this.#heldText = event;
      this.#link.gatherer.add(this);
    } else this.#link.outbox.send({ type: 'event', turn: this.#key, event });
  }

  flushText(): void {
    if (this.#heldText) this.#link.outbox.send({ type: 'event', turn: this.#key, event: this.#heldText });
    this.#heldText = undefined;
  }

  isThrottled({ account, throttling }: ProviderDefinition, model: string): boolean {
    const { throttledLanes } = this.#link;
    if (throttling !== 'after-push-back') return throttling === 'always';
    return throttledLanes.size > 0 && throttledLanes.has(laneOf(account, model));
  }

  report(report: AttemptReport): void {
    const { outbox, throttledLanes } = this.#link;
    outbox.send({ type: 'attempt', turn: this.#key, report });
    const { account, throttling } = (this.providers[report.provider] as ReadyProvider).provider;
    // The supervisor will say so too, but every request that this shard sent meanwhile would be refused.
    if (report.failure?.kind === 'rate-limit' && throttling !== 'never')
      throttledLanes.add(laneOf(account, report.model));
  }

  ask<T extends Topic>(topic: T, value: Questions[T]['ask']): Promise<Questions[T]['answer']> {
    return this.#link.ask(this.#key, topic, value, this.cancellation) as Promise<Questions[T]['answer']>;
  }

  /** A reader gets the stored reply as one piece of text, in place of any that this run gave before it lost its place. */
  #replay(stored: TurnReport, isRerun: boolean): TurnReport {
    if (isRerun) this.emit({ type: 'retry', step: 0, reason: 'The turn was finished elsewhere.' });
    if (stored.reply) this.emit({ type: 'text', step: stored.steps.length - 1, text: stored.reply });
    return { ...stored, isReplay: true };
  }

  /** A turn that has stored nothing has nothing to close, so it need not wait for a slow store to be cancelled. */
  #load(sessions: SessionCache, isRerun: boolean): Promise<TurnJournal> {
    const loading = sessions.load(this.order).then((journal) => this.#withClaimant(journal));
    if (isRerun) return loading;
    return new Promise((resolve, reject) => {
      this.cancellation.subscribe(reject);
      loading.then(resolve, reject).finally(() => this.cancellation.unsubscribe(reject));
    });
  }

  #withClaimant(journal: TurnJournal): TurnJournal {
    if (this.order.isShared) journal.claimant = () => this.#askForCommit('claim', undefined);
    return journal;
  }

  async #hold(text: string): Promise<boolean> {
    await this.#askForCommit('hold', text);
    return true;
  }

  /** A commit is never abandoned, so this wait has a cancellation of its own. */
  #askForCommit<T extends 'claim' | 'hold'>(topic: T, value: Questions[T]['ask']): Promise<Questions[T]['answer']> {
    return this.#link.ask(this.#key, topic, value, new Cancellation()) as Promise<Questions[T]['answer']>;
  }
}
