import { AsyncResource } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { isWithin } from '../../access/paths.js';
import { fromErrorData, RookeryError, toErrorData } from '../../protocol/errors.js';
import type { Carried, Questions, Topic } from '../../protocol/link.js';
import type { UserMessage } from '../../protocol/message.js';
import type { Sampling } from '../../protocol/model.js';
import { invalidOption, is } from '../../protocol/options.js';
import { type ToolResult, toolError } from '../../protocol/tool.js';
import type { ShardEvent, TurnOrder, TurnReport } from '../../protocol/turn.js';
import { noUsage, type Usage } from '../../protocol/usage.js';
import { checkMessageSize, measure, toContent } from '../content.js';
import { deferred, ignore } from '../deferred.js';
import { callGuarded, type TurnInfo } from '../event-bus.js';
import type { Fleet } from '../fleet.js';
import type { AgentRecord } from '../registry.js';
import type { Settings } from '../settings.js';
import type { Job, Placement } from '../shards/job.js';
import { HostCall } from '../tools/host-call.js';
import { type EventStream, toTurnEvent } from '../turn-events.js';
import { checkTurnOptions, type Outcome, samplingOf, type TurnEvent, type TurnOptions } from '../turn-options.js';
import { cancelledBy, forgetAbort, stopOnAbort } from './abort-watch.js';
import { Mail } from './mail.js';

/** A message and its turn, from the call that sent it to its one outcome. */
export class TurnJob extends Mail implements Job {
  readonly needsSlot = true;
  readonly id = randomUUID();
  readonly outcome = deferred<Outcome>();
  /** Set for a turn whose caller has a handle, and so can read it and steer it. */
  stream: EventStream | undefined;
  /** Set for a turn whose outcome nobody can await. */
  isTold = false;
  /** The agent's, as they were when the turn started. */
  settings: Settings;
  placement: Placement | undefined;
  crashes = 0;
  startedAt = 0;
  readonly #fleet: Fleet;
  readonly #content: UserMessage['content'];
  readonly #options: TurnOptions;
  readonly #sampling: Sampling | undefined;
  readonly #caller = new AsyncResource('RookeryTurn', { requireManualDestroy: true });
  #timer: NodeJS.Timeout | undefined;
  #calls: Set<HostCall> | undefined;
  #steers: string[] | undefined;
  #heldRecords: string[] | undefined;
  #stopReason: RookeryError | undefined;
  #isSealed = false;
  #isSettled = false;

  /** Throws a coded error for a bad message or option. */
  static create(fleet: Fleet, agent: AgentRecord, message: unknown, options: TurnOptions): TurnJob {
    checkTurnOptions(options);
    checkAgainst(agent.settings, options);
    return new TurnJob(fleet, agent, toContent(message), options);
  }

  private constructor(fleet: Fleet, agent: AgentRecord, content: UserMessage['content'], options: TurnOptions) {
    super(agent, options.session || randomUUID(), measure(content));
    this.#fleet = fleet;
    this.#content = content;
    this.#options = { ...options };
    this.#sampling = samplingOf(options);
    this.settings = agent.settings;
  }

  get info(): TurnInfo {
    return {
      agentId: this.agent.id,
      turnId: this.id,
      sessionId: this.sessionId,
      origin: this.#options.origin ?? 'host',
    };
  }

  /** Puts it in the mailbox, or throws `MAILBOX_FULL`. */
  post(): void {
    const { signal, timeoutMs } = this.#options;
    // Set first, so that a turn which is admitted at once sends nothing.
    if (signal?.aborted) this.#stopReason = cancelledBy(signal);
    this.#fleet.scheduler.post(this);
    if (signal?.aborted) this.stop(cancelledBy(signal));
    if (this.#isSettled) return;
    if (signal) stopOnAbort(signal, this);
    if (timeoutMs) this.#timer = setTimeout(() => this.stop(timedOut(timeoutMs, this.isStarted)), timeoutMs);
  }

  start(): void {
    this.settings = this.agent.settings;
    this.startedAt = Date.now();
    if (this.#stopReason) this.fail(this.#stopReason);
    else this.#fleet.turnStarted(this);
  }

  stop(reason: RookeryError): void {
    if (this.#isSettled) return;
    if (!this.isStarted) {
      this.fail(reason);
    } else if (!this.#stopReason) {
      this.#stopReason = reason;
      this.placement?.stop(toErrorData(reason));
      this.abandonCalls(reason);
    }
  }

  steer(text: string): boolean {
    if (!is.text.test(text)) throw invalidOption('turn.steer', 'the text must be a string that is not blank.');
    if (this.#isSealed || this.#isSettled || this.#stopReason) return false;
    const steers = [...(this.#steers ?? []), text];
    checkMessageSize(steers.reduce((size, steer) => size + steer.length, this.size));
    this.#steers = steers;
    this.placement?.steer(text);
    return true;
  }

  order(): TurnOrder {
    const { session, model, maxSteps, onProgress } = this.#options;
    return {
      id: this.id,
      agentId: this.agent.id,
      sessionId: this.sessionId,
      session: session === false ? 'unstored' : session ? 'stored' : 'new',
      content: this.#content,
      model: model ?? this.settings.model,
      sampling: this.#sampling,
      maxSteps: maxSteps ?? this.settings.maxSteps,
      maxRepeats: this.settings.maxRepeats,
      streamed: this.stream !== undefined || onProgress !== undefined,
      steerable: this.stream !== undefined,
    };
  }

  carried(): Carried | undefined {
    if (this.crashes === 0 && !this.#steers) return undefined;
    return {
      hasCrashed: this.crashes > 0,
      steers: [...(this.#steers ?? [])],
      records: this.#heldRecords ?? [],
      stopReason: this.#stopReason && toErrorData(this.#stopReason),
    };
  }

  receive(event: ShardEvent): void {
    this.#emit(toTurnEvent(event));
  }

  answer(topic: Topic, value: unknown): unknown {
    switch (topic) {
      case 'tool':
        return this.#caller.runInAsyncScope(this.#callTool, this, value as Questions['tool']['ask']);
      case 'seal':
        this.#isSealed = value === (this.#steers?.length ?? 0);
        return this.#isSealed;
      case 'hold':
        this.#heldRecords = [...(this.#heldRecords ?? []), value as string];
        return undefined;
    }
  }

  abandonCalls(reason: RookeryError): void {
    for (const call of this.#calls ?? []) call.abort(reason);
  }

  finish({ ending, reply, steps, usage }: TurnReport): void {
    const { sessionId } = this;
    if ('error' in ending) {
      // The supervisor's own reason still has the `cause` that the caller gave.
      const reason = this.#stopReason;
      this.fail(reason?.code === ending.error.code ? reason : fromErrorData(ending.error), usage);
      return;
    }
    const outcome: Outcome = { reply, sessionId, usage, finishReason: ending.finishReason, steps };
    this.#settle();
    this.outcome.resolve(outcome);
    if (this.stream || this.#options.onProgress) this.#emit({ type: 'done', outcome });
    this.stream?.end();
    this.#fleet.turnEnded(this, outcome);
  }

  fail({ code, message, status, cause }: RookeryError, usage: Usage = noUsage()): void {
    const error = new RookeryError(code, message, { status, cause, usage, sessionId: this.sessionId });
    this.#settle();
    this.outcome.promise.catch(ignore);
    this.outcome.reject(error);
    this.stream?.end(error);
    this.abandonCalls(error);
    this.#fleet.turnEnded(this, error);
  }

  #settle(): void {
    this.#isSettled = true;
    clearTimeout(this.#timer);
    if (this.#options.signal) forgetAbort(this.#options.signal, this);
    this.#fleet.scheduler.release(this);
  }

  #emit(event: TurnEvent): void {
    this.stream?.push(event);
    const { onProgress } = this.#options;
    if (onProgress) this.#caller.runInAsyncScope(callGuarded, undefined, 'onProgress', onProgress, event);
  }

  async #callTool({ id, name, arguments: input }: Questions['tool']['ask']): Promise<ToolResult> {
    const { tools, actionDir } = this.settings;
    const tool = tools.find(name);
    if (!tool || this.#stopReason) return toolError('this call was not run.');
    const { context, cwd } = this.#options;
    const call = new HostCall(tool, input, {
      agentId: this.agent.id,
      sessionId: this.sessionId,
      turnId: this.id,
      toolCallId: id,
      cwd: actionDir && cwd ? resolve(actionDir, cwd) : actionDir,
      context,
    });
    this.#calls ??= new Set();
    this.#calls.add(call);
    const result = await call.result;
    this.#calls.delete(call);
    return result;
  }
}

function checkAgainst({ tools, actionDir }: Settings, { toolChoice, cwd }: TurnOptions): void {
  if (toolChoice === 'required' && tools.list.length === 0) {
    throw invalidOption('The turn', `'toolChoice' is 'required', and the agent has no tools.`);
  }
  if (typeof toolChoice === 'object' && !tools.find(toolChoice.name)) {
    throw invalidOption('The turn', `'toolChoice' names '${toolChoice.name}', and the agent has no such tool.`);
  }
  if (cwd !== undefined && !(actionDir && isWithin(actionDir, resolve(actionDir, cwd)))) {
    throw invalidOption('The turn', `'cwd' must lie in the agent's 'actionDir'.`);
  }
}

function timedOut(timeoutMs: number, hadStarted: boolean): RookeryError {
  const where = hadStarted ? '' : ', all of it spent in the mailbox';
  return new RookeryError(
    'TIMEOUT',
    `The turn had no answer after ${timeoutMs} ms${where}. Raise 'timeoutMs' to wait longer.`,
  );
}
