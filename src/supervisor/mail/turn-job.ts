import { AsyncResource } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import type { AttemptReport, Permit, PermitRequest } from '../../protocol/attempt.js';
import { fromErrorData, RookeryError, toErrorData } from '../../protocol/errors.js';
import type { Carried, Questions, Topic } from '../../protocol/link.js';
import { invalidOption, is } from '../../protocol/options.js';
import type { ToolResult } from '../../protocol/tool.js';
import type { ShardEvent, Step, TurnOrder, TurnReport } from '../../protocol/turn.js';
import { addUsage, noUsage, type Usage } from '../../protocol/usage.js';
import { checkMessageSize } from '../content.js';
import { deferred, ignore } from '../deferred.js';
import { equip } from '../equipment.js';
import { callGuarded, type TurnInfo } from '../event-bus.js';
import type { Fleet } from '../fleet.js';
import type { Lineage } from '../peers/lineage.js';
import type { Policy } from '../policy.js';
import { CustomCall, type CustomModel } from '../providers/custom-model.js';
import { keyring } from '../providers/keyring.js';
import type { Provider } from '../providers/provider.js';
import type { AgentRecord } from '../registry.js';
import type { Kit, Settings } from '../settings.js';
import type { Job, Placement } from '../shards/job.js';
import { TurnTrace } from '../telemetry.js';
import { type Call, ToolRun } from '../tools/tool-run.js';
import { checkPriced, Ledger } from '../traffic/budget.js';
import type { Obstacle } from '../traffic/line.js';
import { TurnTraffic } from '../traffic/turn-traffic.js';
import { type EventStream, toTurnEvent } from '../turn-events.js';
import type { Outcome, TurnEvent } from '../turn-options.js';
import { cancelledBy, forgetAbort, stopOnAbort } from './abort-watch.js';
import { Mail } from './mail.js';
import { policyOf, resolveCwd } from './turn-policy.js';
import { checkToolChoice, type TurnRequest } from './turn-request.js';

/** Work that the supervisor is doing for a turn, such as a host tool's call. */
export interface Errand<Result = unknown> {
  readonly result: Promise<Result>;
  abort(reason: RookeryError): void;
}

const NO_LEDGERS: readonly Ledger[] = [];

/** A message and its turn, from the call that sent it to its one outcome. */
export class TurnJob extends Mail implements Job {
  readonly needsSlot = true;
  readonly id = randomUUID();
  readonly outcome = deferred<Outcome>();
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
  ledgers = NO_LEDGERS;
  placement: Placement | undefined;
  trace: TurnTrace | undefined;
  stopReason: RookeryError | undefined;
  crashes = 0;
  startedAt = 0;
  readonly #caller = new AsyncResource('RookeryTurn', { requireManualDestroy: true });
  #delegatedUsage: Usage | undefined;
  #traffic: TurnTraffic | undefined;
  #timer: NodeJS.Timeout | undefined;
  #errands: Set<Errand> | undefined;
  #waits = 0;
  #steers: string[] | undefined;
  #heldRecords: string[] | undefined;
  #isSealed = false;
  #isSettled = false;

  constructor(fleet: Fleet, agent: AgentRecord, request: TurnRequest, lineage?: Lineage) {
    super(agent, request.options.session || randomUUID(), request.size);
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

  /** Puts it in the mailbox, or throws `MAILBOX_FULL`. */
  post(): void {
    const { scheduler, telemetry } = this.fleet;
    const { signal, timeoutMs } = this.request.options;
    scheduler.accept(this);
    if (telemetry) this.trace = new TurnTrace(telemetry, this.info, this.settings.provider);
    if (signal) stopOnAbort(signal, this);
    if (timeoutMs) this.#timer = setTimeout(() => this.stop(timedOut(timeoutMs, this.isStarted)), timeoutMs);
    if (signal?.aborted) this.stop(cancelledBy(signal));
    scheduler.admit();
  }

  override obstacle(): Obstacle | undefined {
    const { fleet, agent, request } = this;
    const { provider, model = provider.model } = agent.settings;
    const lane = fleet.lanes.find(provider, request.options.model ?? model);
    if (lane?.line.isCongested) return lane.line;
    if (agent.ledger?.line.isCongested) return agent.ledger.line;
    return fleet.ledger?.line.isCongested ? fleet.ledger.line : undefined;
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
      this.cwd = cwd === undefined ? this.principal.cwd : resolveCwd(this.policy, settings.actionDir, cwd);
      this.#openLedgers();
    } catch (error) {
      this.fail(error as RookeryError);
      return;
    }
    if (settings.outfit || this.policy.tier !== settings.access.tier || this.policy.filters.length > 0)
      void this.#equip();
    else this.fleet.sendToShard(this);
    this.fleet.turnStarted(this);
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
    if (this.#isSealed || this.#isSettled || this.stopReason) return false;
    const steers = [...(this.#steers ?? []), text];
    checkMessageSize(steers.reduce((size, steer) => size + steer.length, this.size));
    this.#steers = steers;
    this.placement?.steer(text);
    return true;
  }

  order(): TurnOrder {
    const { content, sampling, output, options } = this.request;
    const order: TurnOrder = {
      id: this.id,
      agentId: this.agent.id,
      sessionId: this.sessionId,
      session: options.session === false ? 'unstored' : options.session ? 'stored' : 'new',
      content,
      model: options.model ?? this.settings.model,
      sampling,
      maxSteps: options.maxSteps ?? this.settings.maxSteps,
      maxRepeats: this.settings.maxRepeats,
      streamed: this.stream !== undefined || options.onProgress !== undefined,
      steerable: this.stream !== undefined,
    };
    if (output) order.output = { schema: output.schema.json, maxRepairs: options.maxRepairs ?? 2 };
    if (this.ledgers.length > 0) order.budgeted = true;
    if (options.timeChunks) order.timeChunks = true;
    if (this.trace?.detail) order.traced = this.trace.detail;
    return order;
  }

  carried(): Carried | undefined {
    if (this.crashes === 0 && !this.#steers && !this.stopReason) return undefined;
    return {
      hasCrashed: this.crashes > 0,
      steers: [...(this.#steers ?? [])],
      records: this.#heldRecords ?? [],
      stopReason: this.stopReason && toErrorData(this.stopReason),
    };
  }

  receive(event: ShardEvent): void {
    this.emit(toTurnEvent(event));
  }

  emit(event: TurnEvent): void {
    this.stream?.push(event);
    const { onProgress } = this.request.options;
    if (onProgress) this.#caller.runInAsyncScope(callGuarded, undefined, 'onProgress', onProgress, event);
  }

  answer(topic: Topic, value: unknown): unknown {
    if (topic === 'hold') {
      this.#heldRecords = [...(this.#heldRecords ?? []), value as string];
      return undefined;
    }
    // The question crossed with the order to stop, so nobody is waiting for the answer.
    if (this.stopReason) return undefined;
    switch (topic) {
      case 'tool':
        return this.#caller.runInAsyncScope(this.#callTool, this, value as Call);
      case 'generate':
        return this.#caller.runInAsyncScope(this.#generate, this, value as Questions['generate']['ask']);
      case 'output':
        return this.#caller.runInAsyncScope(() => this.request.output?.check(value as string));
      case 'permit':
        return this.#permit(value as PermitRequest);
      case 'seal':
        this.#isSealed = value === (this.#steers?.length ?? 0);
        return this.#isSealed;
    }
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
    const provider = this.#provider(report.provider);
    this.#openTraffic().settle(report, provider);
    this.trace?.addRequest(report, provider);
  }

  noteCrash(crash: RookeryError): void {
    this.crashes++;
    this.#abandonErrands(crash);
    this.#traffic?.release(true);
  }

  finish({ ending, reply, steps, usage }: TurnReport): void {
    if ('error' in ending) {
      // The supervisor's own reason still has the `cause` that the caller gave.
      const reason = this.stopReason;
      this.fail(reason?.code === ending.error.code ? reason : fromErrorData(ending.error), usage);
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
    this.outcome.resolve(outcome);
    if (this.stream || request.options.onProgress) this.emit({ type: 'done', outcome });
    this.stream?.end();
    this.fleet.turnEnded(this, outcome, usage);
  }

  fail({ code, message, status, cause }: RookeryError, usage: Usage = noUsage()): void {
    const error = new RookeryError(code, message, {
      status,
      cause,
      usage: this.#withDelegated(usage),
      sessionId: this.sessionId,
    });
    this.#settle(error);
    this.outcome.promise.catch(ignore);
    this.outcome.reject(error);
    this.stream?.end(error);
    this.#abandonErrands(error);
    this.fleet.turnEnded(this, error, usage);
  }

  #settle(result: Outcome | RookeryError): void {
    const { signal } = this.request.options;
    this.#isSettled = true;
    clearTimeout(this.#timer);
    if (signal) forgetAbort(signal, this);
    this.#traffic?.release(false);
    this.trace?.end(result);
    this.fleet.scheduler.release(this);
  }

  #abandonErrands(reason: RookeryError): void {
    this.#traffic?.stopWaiting(reason);
    if (this.#errands) for (const errand of this.#errands) errand.abort(reason);
  }

  #provider(index: number): Provider {
    const { provider } = this.settings;
    return provider.fallbacks[index - 1] ?? provider;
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

  #openLedgers(): void {
    const { agent, fleet, settings, lineage } = this;
    const { budget } = this.request;
    if (!budget && !settings.budget && !fleet.ledger && !lineage?.ledgers.length) return;
    if (settings.budget) agent.ledger ??= new Ledger(`Agent '${agent.id}'`, settings.budget);
    const ledgers = [budget && new Ledger('The turn', budget), agent.ledger, ...(lineage?.ledgers ?? []), fleet.ledger];
    this.ledgers = [...new Set(ledgers)].filter((ledger) => !!ledger);
    for (const ledger of this.ledgers) checkPriced('The turn', ledger.budget, settings.provider);
  }

  #callTool(call: Call): Promise<ToolResult> {
    const run = (): Promise<ToolResult> => this.run(new ToolRun(this, call));
    return this.trace ? this.trace.withTool(call, run) : run();
  }

  #openTraffic(): TurnTraffic {
    this.#traffic ??= new TurnTraffic(this.fleet.lanes, this.ledgers);
    return this.#traffic;
  }

  #permit(request: PermitRequest): Promise<Permit> {
    return this.#openTraffic().permit(request, this.#provider(request.provider), (wait) => this.parkedFor(wait));
  }

  #generate({ provider, request }: Questions['generate']['ask']): Promise<Questions['generate']['answer']> {
    const model = keyring.credentials(this.#provider(provider)).custom as CustomModel;
    return this.run(new CustomCall(model, request, (kind, text) => this.placement?.delta(kind, text)));
  }
}

function timedOut(timeoutMs: number, hadStarted: boolean): RookeryError {
  const where = hadStarted ? '' : ', all of it spent in the mailbox';
  return new RookeryError(
    'TIMEOUT',
    `The turn had no answer after ${timeoutMs} ms${where}. Raise 'timeoutMs' to wait longer.`,
  );
}
