import { AsyncResource } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import type { AttemptReport } from '../../protocol/attempt.js';
import { fromErrorData, RookeryError, toErrorData, withDetails } from '../../protocol/errors.js';
import type { Carried, Topic } from '../../protocol/link.js';
import { invalidOption, is } from '../../protocol/options.js';
import type { Claim } from '../../protocol/record.js';
import { ignore } from '../../protocol/rejections.js';
import type { ShardEvent, Step, TurnOrder, TurnReport } from '../../protocol/turn.js';
import { addUsage, noUsage, type Usage } from '../../protocol/usage.js';
import { callGuarded } from '../../protocol/warn.js';
import { checkMessageSize } from '../content.js';
import { equip } from '../equipment.js';
import type { TurnInfo } from '../event-bus.js';
import type { Fleet } from '../fleet.js';
import type { Lineage } from '../peers/lineage.js';
import type { Policy } from '../policy.js';
import type { Provider } from '../providers/provider.js';
import type { AgentRecord } from '../registry.js';
import type { Kit, Settings } from '../settings.js';
import type { Job, Placement } from '../shards/job.js';
import { TurnTrace } from '../telemetry.js';
import type { Ledger } from '../traffic/budget.js';
import type { Obstacle } from '../traffic/line.js';
import { TurnTraffic } from '../traffic/turn-traffic.js';
import { type EventStream, toTurnEvent } from '../turn-events.js';
import type { Outcome, TurnEvent } from '../turn-options.js';
import { cancelledBy, forgetAbort, stopOnAbort } from './abort-watch.js';
import { ANSWERS } from './answers.js';
import { Mail } from './mail.js';
import { ledgersFor, obstacleFor } from './turn-limits.js';
import { orderOf } from './turn-order.js';
import { inheritCwd, policyOf, resolveCwd } from './turn-policy.js';
import { checkToolChoice, type TurnRequest } from './turn-request.js';

/** Work that the supervisor is doing for a turn, such as a host tool's call. */
export interface Errand<Result = unknown> {
  readonly result: Promise<Result>;
  abort(reason: RookeryError): void;
}

const NONE: readonly never[] = [];

/** A message and its turn, from the call that sent it to its one outcome. */
export class TurnJob extends Mail implements Job {
  readonly needsSlot = true;
  readonly id: string;
  readonly outcome = Promise.withResolvers<Outcome>();
  readonly fleet: Fleet;
  readonly request: TurnRequest;
  /** Set for a turn that another turn sent. */
  readonly lineage: Lineage | undefined;
  /** Set for a turn whose caller has a handle, and so can read it and steer it. */
  stream: EventStream | undefined;
  /** Set for a turn whose outcome nobody can await. */
  isTold = false;
  /** The agent's, as they were when the turn started. */
  settings: Settings;
  kit: Kit;
  policy!: Policy;
  /** Absolute, if the turn or the one that it acts for has one. */
  cwd: string | undefined;
  ledgers: readonly Ledger[] = NONE;
  readonly steers: string[] = [];
  /** The turn has been allowed to answer, so it can no longer be steered. */
  isSealed = false;
  placement: Placement | undefined;
  trace: TurnTrace | undefined;
  stopReason: RookeryError | undefined;
  /** What its shard last said that it had used. */
  knownUsage: Usage | undefined;
  crashes = 0;
  readonly sentAt = performance.now();
  startedAt = 0;
  readonly #caller = new AsyncResource('RookeryTurn', { requireManualDestroy: true });
  #delegatedUsage: Usage | undefined;
  #traffic: TurnTraffic | undefined;
  #timer: NodeJS.Timeout | undefined;
  #errands: Set<Errand> | undefined;
  #waits = 0;
  #steeredSize = 0;
  #heldRecords: string[] | undefined;
  #claim: Claim | undefined;
  /** The last step whose text a reader has been given, and how much of it. */
  #saidStep = 0;
  #saidLength = 0;
  #isSettled = false;

  constructor(fleet: Fleet, agent: AgentRecord, request: TurnRequest, lineage?: Lineage) {
    super(agent, request.options.session || request.options.id || randomUUID(), request.size);
    this.id = request.options.id ?? randomUUID();
    this.fleet = fleet;
    this.request = request;
    this.lineage = lineage;
    this.settings = this.kit = agent.settings;
  }

  /** The turn that the host knows: for a sub-agent's, the one that it acts for. */
  get principal(): TurnJob {
    return (this.lineage?.subagent && this.lineage.waiter?.principal) || this;
  }

  get info(): TurnInfo {
    const { origin = 'host' } = this.request.options;
    return {
      agentId: this.agent.id,
      turnId: this.id,
      sessionId: this.sessionId,
      origin,
      subagent: this.lineage?.subagent,
    };
  }

  get hasOutput(): boolean {
    return this.request.output !== undefined;
  }

  get traffic(): TurnTraffic {
    this.#traffic ??= new TurnTraffic(this);
    return this.#traffic;
  }

  /** The agent's provider is number 0, and its fallbacks follow. */
  providerAt(index: number): Provider {
    const { provider } = this.settings;
    return provider.fallbacks[index - 1] ?? provider;
  }

  /** Runs the host's code in the async context that the message was sent from. */
  asCaller<Result>(work: () => Result): Result {
    return this.#caller.runInAsyncScope(work);
  }

  /** Puts it in the mailbox, or throws `MAILBOX_FULL`. */
  post(): void {
    const { scheduler, telemetry } = this.fleet;
    const { signal, timeoutMs } = this.request.options;
    scheduler.accept(this);
    if (telemetry) this.trace = new TurnTrace(telemetry, this.info, this.settings);
    if (signal) stopOnAbort(signal, this);
    if (timeoutMs) this.#timer = setTimeout(() => this.stop(timedOut(timeoutMs, this.isStarted)), timeoutMs);
    if (signal?.aborted) this.stop(cancelledBy(signal));
    scheduler.admit();
  }

  override obstacle(): Obstacle | undefined {
    return obstacleFor(this);
  }

  start(): void {
    const { settings } = this.agent;
    const { request, lineage } = this;
    this.settings = this.kit = settings;
    this.policy = policyOf(settings, request, lineage);
    this.startedAt = Date.now();
    // The agent may have been updated since the call was checked.
    try {
      const { cwd } = request.options;
      this.cwd =
        cwd === undefined
          ? inheritCwd(this.policy, settings.actionDir, this.principal.cwd)
          : resolveCwd(this.policy, settings.actionDir, cwd);
      this.ledgers = ledgersFor(this);
    } catch (error) {
      this.fail(error as RookeryError);
      return;
    }
    if (settings.outfit || this.policy.tier !== settings.access.tier || this.policy.filters.length > 0)
      void this.#equip();
    else this.fleet.sendToShard(this);
    this.fleet.reporter.turnStarted(this);
  }

  stop(reason: RookeryError): void {
    if (this.#isSettled) return;
    if (!this.isStarted) {
      this.fail(reason);
    } else if (!this.stopReason) {
      this.stopReason = reason;
      this.placement?.stop(toErrorData(reason));
      this.#abandonErrands(reason);
    }
  }

  steer(text: string): boolean {
    if (!is.text.test(text)) throw invalidOption('turn.steer', 'the text must be a string that is not blank.');
    if (this.isSealed || this.#isSettled || this.stopReason) return false;
    const size = (this.#steeredSize || this.size) + Buffer.byteLength(text);
    checkMessageSize(size);
    this.#steeredSize = size;
    this.steers.push(text);
    this.placement?.steer(text);
    return true;
  }

  order(): TurnOrder {
    return orderOf(this);
  }

  carried(): Carried | undefined {
    if (this.crashes === 0 && this.steers.length === 0 && !this.stopReason) return undefined;
    return {
      hasCrashed: this.crashes > 0,
      steers: [...this.steers],
      records: this.#heldRecords ?? [],
      stopReason: this.stopReason && toErrorData(this.stopReason),
      usage: this.knownUsage,
    };
  }

  receive(event: ShardEvent): void {
    if (event.type === 'text') {
      this.#saidLength = (event.step === this.#saidStep ? this.#saidLength : 0) + event.text.length;
      this.#saidStep = event.step;
    } else if (event.type === 'retry' && event.step <= this.#saidStep) this.#saidLength = 0;
    this.emit(toTurnEvent(event));
  }

  emit(event: TurnEvent): void {
    this.stream?.push(event);
    const { onProgress } = this.request.options;
    if (onProgress) this.asCaller(() => callGuarded('onProgress', onProgress, event));
  }

  answer(topic: Topic, value: unknown): unknown {
    if (topic === 'hold') {
      this.#heldRecords = [...(this.#heldRecords ?? []), value as string];
      return undefined;
    }
    if (topic === 'claim') {
      this.#claim ??= this.fleet.workspace.replica?.claim();
      return this.#claim;
    }
    // If the question crossed with the order to stop, nobody is waiting for the answer.
    return this.stopReason ? undefined : this.asCaller(() => ANSWERS[topic](this, value as never));
  }

  /** The errand is aborted if the turn ends, or its shard dies, before it does. */
  async run<Result>(errand: Errand<Result>): Promise<Result> {
    this.#errands ??= new Set();
    this.#errands.add(errand);
    // The errand's own first steps may have stopped the turn.
    if (this.stopReason) errand.abort(this.stopReason);
    try {
      return await errand.result;
    } finally {
      this.#errands.delete(errand);
    }
  }

  /** Gives up the turn's slot until `wait` has settled, and has one again by the time that this does. */
  async parkedFor<Result>(wait: Promise<Result>): Promise<Result> {
    const { scheduler } = this.fleet;
    if (this.#waits++ === 0 && !this.#isSettled) scheduler.park(this);
    try {
      return await wait;
    } finally {
      if (--this.#waits === 0) await scheduler.resume(this);
    }
  }

  addDelegatedUsage(usage: Usage): void {
    this.#delegatedUsage ??= noUsage();
    addUsage(this.#delegatedUsage, usage);
  }

  noteAttempt(report: AttemptReport): void {
    this.knownUsage = report.turnUsage;
    this.traffic.settle(report);
    this.trace?.addRequest(report, this.providerAt(report.provider), this.request);
  }

  noteCrash(crash: RookeryError): void {
    this.crashes++;
    this.#abandonErrands(crash);
    this.#traffic?.release(true);
  }

  finish({ ending, reply, steps, usage, isReplay }: TurnReport): void {
    const spent = isReplay ? noUsage() : usage;
    if ('error' in ending) {
      // The supervisor's own reason still has the `cause` that the caller gave.
      const reason = this.stopReason;
      this.fail(reason?.code === ending.error.code ? reason : fromErrorData(ending.error), usage, spent);
      return;
    }
    const { sessionId, request } = this;
    const { provider, model } = steps.at(-1) as Step;
    const { finishReason } = ending;
    const outcome: Outcome = {
      reply,
      output: request.output?.value,
      sessionId,
      usage: this.#withDelegated(usage),
      finishReason,
      provider,
      model,
      steps,
    };
    this.#settle(outcome);
    if (this.crashes > 0 && !request.output) this.#sayRest(reply, steps.length - 1);
    this.outcome.resolve(outcome);
    if (this.stream || request.options.onProgress) this.emit({ type: 'done', outcome });
    this.stream?.end();
    this.#announce(outcome, spent);
  }

  fail(reason: RookeryError, usage = this.knownUsage ?? noUsage(), spent = usage): void {
    const error = withDetails(reason, { usage: this.#withDelegated(usage), sessionId: this.sessionId });
    this.#settle(error);
    this.outcome.promise.catch(ignore);
    this.outcome.reject(error);
    this.stream?.end(error);
    this.#abandonErrands(error);
    this.#announce(error, spent);
  }

  /** A shard can die with its reply committed, and the last of its text not yet sent. */
  #sayRest(reply: string, step: number): void {
    const text = reply.slice(step === this.#saidStep ? this.#saidLength : 0);
    if (text) this.emit({ type: 'text', step, text });
  }

  #settle(result: Outcome | RookeryError): void {
    const { signal } = this.request.options;
    this.#isSettled = true;
    clearTimeout(this.#timer);
    if (signal) forgetAbort(signal, this);
    this.#traffic?.release(false);
    if (this.#claim) this.fleet.workspace.replica?.release(this.#claim);
    this.trace?.end(result);
    this.fleet.scheduler.release(this);
  }

  #announce(result: Outcome | RookeryError, ownUsage: Usage): void {
    this.fleet.reporter.turnEnded(this, result, ownUsage);
    this.#caller.emitDestroy();
    this.fleet.scheduler.admit();
  }

  #abandonErrands(reason: RookeryError): void {
    this.#traffic?.stopWaiting(reason);
    if (this.#errands) for (const errand of this.#errands) errand.abort(reason);
  }

  #withDelegated(usage: Usage): Usage {
    if (!this.#delegatedUsage) return usage;
    const total = { ...usage };
    addUsage(total, this.#delegatedUsage);
    return total;
  }

  async #equip(): Promise<void> {
    try {
      this.kit = await this.run(equip(this));
      checkToolChoice(this.kit.tools, this.request.options.toolChoice);
    } catch (error) {
      this.fail(error as RookeryError);
      return;
    }
    this.fleet.sendToShard(this);
  }
}

function timedOut(timeoutMs: number, hadStarted: boolean): RookeryError {
  const where = hadStarted ? '' : ', all of it spent in the mailbox';
  return new RookeryError(
    'TIMEOUT',
    `The turn had no answer after ${timeoutMs} ms${where}. Raise 'timeoutMs' to wait longer.`,
  );
}
